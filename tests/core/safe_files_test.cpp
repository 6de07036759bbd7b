#include <gmock/gmock.h>

#include <csignal>
#include <fstream>

#include "restitch/base/draft.hpp"
#include "restitch/base/files.hpp"
#include "restitch/base/text.hpp"
#include "restitch/base/unicode.hpp"
#include "tests/support/harness.hpp"

namespace restitch::test {
namespace {

std::string names_in(const TempFolder& folder) { return execute({"ls", "-A", folder.path()}).out; }

TEST(InputGuard, IsOffUntilACommandTurnsItOn) {
  const TempFolder folder;
  const std::string file = folder.write("a", "one");
  write_atomically(file, read_text(file) + " two");
  EXPECT_EQ(read_text(file), "one two");

  const auto refusals = [&] {
    protect_inputs();
    note_input(file);
    note_input(folder.path());
    return error_of([&] { write_atomically(file, ""); }) + "\n" +
           error_of([&] { note_output(folder.path(".")); }) + "\n" +
           error_of([&] { write_atomically(folder.path("b"), ""); });
  };
  EXPECT_EXIT((std::fputs(refusals().c_str(), stderr), std::_Exit(0)), testing::ExitedWithCode(0),
              "own input.*\n.*own input.*\nno error");
  EXPECT_EQ(read_text(file), "one two");
}

TEST(Drafts, AreWholeOrAbsentWithAndWithoutAName) {
  for (const bool nameless : {true, false}) {
    const TempFolder folder;
    for (const std::string content : {"new", "replaced", "dropped"}) {
      Draft draft(folder.path("a"), nameless);
      std::ofstream(draft.path()) << content;
      if (content != "dropped") draft.commit();
    }
    EXPECT_EQ(read_text(folder.path("a")), "replaced");
    EXPECT_EQ(names_in(folder), "a\n");
  }
}

TEST(Drafts, TwoOfOneFileDoNotShareAName) {
  const TempFolder folder;
  EXPECT_NE(Draft(folder.path("a"), false).path(), Draft(folder.path("a"), false).path());
}

TEST(Drafts, ASignalRemovesThoseWithNames) {
  const TempFolder folder;
  const auto interrupt = [&](int signal) {
    std::signal(signal, SIG_DFL);
    std::signal(SIGQUIT, SIG_IGN);
    remove_drafts_on_signals();
    const Draft first(folder.path("a"), false);
    const Draft second(folder.path("b"), false);
    std::raise(SIGQUIT);  // stays ignored
    std::fputs(names_in(folder).c_str(), stderr);
    std::raise(signal);
  };
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    EXPECT_EXIT(interrupt(signal), testing::KilledBySignal(signal), "a.*part\nb.*part");
    EXPECT_EQ(names_in(folder), "");
  }
}

TEST(Printable, SpellsOutControlCharactersAndKeepsTheRest) {
  EXPECT_EQ(printable("\x1f ~\x7f\u0080\u009f\u00a0\u00e9\U0001F600\uffff\n"),
            "\\u001f ~\\u007f\\u0080\\u009f\u00a0\u00e9\U0001F600\\uffff\\u000a");
  EXPECT_EQ(printable_lines("a\n\x9b\xc2"), "a\n\ufffd\ufffd");
  EXPECT_EQ(format_table({{"\n", "a"}, {"b", "c"}}), "\\u000a  a\nb       c\n");
}

TEST(EscapedPairs, AreJoinedOnlyWithinDoubleQuotes) {
  const Node document = parse_document(R"(# a "comment
a: "x\"\uD83D\uDE00\ud83d\ude01"
b: 'it''s "\ud83d\ude00"'
c: it's \ud83d\ude00
d: {"e":"\\ud83d\\ude00","f":"\udbff\udfff\_"})",
                                       "test");
  EXPECT_EQ(document.at("a").scalar, "x\"\U0001F600\U0001F601");
  EXPECT_EQ(document.at("b").scalar, R"(it's "\ud83d\ude00")");
  EXPECT_EQ(document.at("c").scalar, R"(it's \ud83d\ude00)");
  EXPECT_EQ(document.at("d").at("e").scalar, R"(\ud83d\ude00)");
  EXPECT_EQ(document.at("d").at("f").scalar, "\U0010FFFF\u00a0");
  for (const char* half : {R"("\ud83d")", R"("\ude00\ud83d")"}) {
    EXPECT_THAT(error_of([&] { parse_document(half, "test"); }),
                testing::HasSubstr("no whole character"));
  }
}

}  // namespace
}  // namespace restitch::test
