from restitch.command import main

main()
