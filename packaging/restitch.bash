# Completion of `restitch` for bash. Commands, options and examples come from the program itself.
# Where nothing matches, the shell completes a file name.

_restitch_words() {
  local program=${COMP_WORDS[0]/#\~/$HOME} command=${COMP_WORDS[1]}
  local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
  if ((COMP_CWORD == 1)); then
    echo --help --version
    "$program" --help | sed -n '/^Subcommands:/,$s/^  \([a-z][a-z-]*\) .*/\1/p'
  elif [[ $previous == --strategy ]]; then
    echo auto etha direct gather-broadcast stripe-gather nccl-m2n dtensor \
      ring tree halving-doubling hierarchical nvls nccl
  elif [[ $previous == --backend ]]; then
    echo cpu gpu
  elif [[ $previous == --vary ]]; then
    echo ranks {source,target}.{tp,pp,ep,etp,cp,dp,dp_replicate,dp_attention,vpp,expert_parallel}
  elif [[ $previous == --side ]]; then
    echo source target
  elif [[ $word == -* ]]; then
    "$program" "$command" --help | sed -n 's/^  \(-.,\)\{0,1\}\(--[a-z-]*\).*/\2/p'
  elif [[ $command == example ]]; then
    "$program" example | sed -n '/^$/q; s/ .*//p'
  fi
}

_restitch() {
  # shellcheck disable=SC2207 # no word has a space
  COMPREPLY=($(compgen -W "$(_restitch_words 2>/dev/null)" -- "${COMP_WORDS[COMP_CWORD]}"))
}

complete -o default -F _restitch restitch
