#include "gui/window/text_editor.hpp"

#include <QRegularExpression>
#include <QSyntaxHighlighter>
#include <QTextBlock>

#include "gui/paint/theme.hpp"

namespace restitch::gui {
namespace {

class YamlHighlighter : public QSyntaxHighlighter {
 public:
  using QSyntaxHighlighter::QSyntaxHighlighter;

 private:
  void highlightBlock(const QString& text) override {
    // Colours that read well in both themes.
    static const QRegularExpression token(R"((\b[\w.]+"?(?=:(\s|$)))|((^|\s)#.*))");
    for (const QRegularExpressionMatch& match : token.globalMatch(text.left(2000))) {
      setFormat(static_cast<int>(match.capturedStart()), static_cast<int>(match.capturedLength()),
                QColor(match.capturedLength(1) > 0 ? 0x4078ee : 0x7f8aa0));
    }
  }
};

}  // namespace

TextEditor::TextEditor(Session& session) : session_(session) {
  setObjectName("text");
  setAccessibleName("The scenario's text");
  setStyleSheet("font-family: 'DejaVu Sans Mono', monospace; font-size: 11px");
  setTabChangesFocus(true);
  setAcceptDrops(false);  // a dropped file is the window's to open
  document()->setDocumentMargin(10);
  new YamlHighlighter(document());
  connect(this, &QPlainTextEdit::textChanged, this, [this] {
    if (!showing_) session_.edit(toPlainText());
  });
  session.watch(this, [this](Change change) {
    if (change == Change::text) show_text();
    if (change == Change::status) show_problem();
    if (change != Change::opened) return;
    document()->clearUndoRedoStacks();
    moveCursor(QTextCursor::Start);
  });
}

void TextEditor::show_text() {
  const QString old = toPlainText();
  const QString& now = session_.text();
  if (old == now) return;
  // Only what differs is replaced, which keeps the cursor, the scroll and the undo history.
  const int shorter = static_cast<int>(std::min(old.size(), now.size()));
  int head = 0;
  int tail = 0;
  while (head < shorter && old[head] == now[head]) ++head;
  while (head + tail < shorter && old[old.size() - 1 - tail] == now[now.size() - 1 - tail]) ++tail;
  showing_ = true;
  QTextCursor cursor(document());
  cursor.setPosition(head);
  cursor.setPosition(static_cast<int>(old.size()) - tail, QTextCursor::KeepAnchor);
  cursor.insertText(now.mid(head, now.size() - head - tail));
  showing_ = false;
}

void TextEditor::show_problem() {
  const int line = session_.problem().line;
  if (std::exchange(marked_line_, line) == line) return;
  const QTextBlock block = document()->findBlockByNumber(std::min(line, blockCount()) - 1);
  if (!block.isValid()) return setExtraSelections({});
  QTextEdit::ExtraSelection mark{QTextCursor(block), {}};
  if (!hasFocus()) setTextCursor(mark.cursor);
  mark.cursor.movePosition(QTextCursor::EndOfBlock, QTextCursor::KeepAnchor);
  mark.format.setBackground(with_alpha(theme().danger, 0.18));
  setExtraSelections({mark});
}

}  // namespace restitch::gui
