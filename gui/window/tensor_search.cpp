#include "gui/window/tensor_search.hpp"

#include <QCompleter>
#include <QListView>
#include <QStringListModel>

#include "gui/model/words.hpp"

namespace restitch::gui {

TensorSearch::TensorSearch(Session& session, std::function<void()> done)
    : session_(session), done_(std::move(done)), names_(new QStringListModel(this)) {
  setObjectName("tensor");
  setToolTip("Follow a tensor: find it by any part of its name (Ctrl+F)");
  setAccessibleName("Follow a tensor");
  setMaximumWidth(380);
  auto* completer = new QCompleter(names_, this);
  completer->setFilterMode(Qt::MatchContains);
  completer->setCaseSensitivity(Qt::CaseInsensitive);
  completer->setMaxVisibleItems(16);
  static_cast<QListView*>(completer->popup())->setUniformItemSizes(true);
  completer->popup()->setTextElideMode(Qt::ElideLeft);
  completer->popup()->setMinimumWidth(400);
  setCompleter(completer);
  connect(completer, qOverload<const QString&>(&QCompleter::activated), this,
          [this](const QString& name) { choose(name); });
  connect(this, &QLineEdit::returnPressed, this, [this] { choose(text()); });
  session.watch(this, [this](Change change) {
    if (change == Change::scenario) list_tensors();
  });
}

void TensorSearch::list_tensors() {
  QStringList names;
  if (const ScenarioPtr& scenario = session_.scenario()) {
    for (const Tensor& tensor : scenario->workload.tensors) names << qs(tensor.name);
  }
  names_->setStringList(names);
  setPlaceholderText(names.size() > 1 ? "Follow one of " + count_text(names.size(), "tensor") + "…"
                                      : "Follow a tensor…");
}

void TensorSearch::choose(const QString& text) {
  if (text.isEmpty()) return;
  const QStringList names = names_->stringList();
  qsizetype index = names.indexOf(text);
  for (qsizetype i = 0; index < 0 && i < names.size(); ++i) {
    if (names[i].contains(text, Qt::CaseInsensitive)) index = i;
  }
  if (index < 0) return session_.report("No tensor has '" + text + "' in its name.");
  session_.dismiss();
  session_.follow_tensor(static_cast<int>(index));
  QTimer::singleShot(0, this, &QLineEdit::clear);
  done_();
}

}  // namespace restitch::gui
