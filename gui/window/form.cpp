#include "gui/window/form.hpp"

#include <QAction>
#include <QComboBox>
#include <QFileDialog>
#include <QGridLayout>
#include <QLabel>
#include <QLineEdit>
#include <QMenu>
#include <QStyle>
#include <QToolButton>

#include "gui/data/text_edit.hpp"
#include "gui/model/words.hpp"
#include "gui/window/icons.hpp"
#include "gui/window/starters.hpp"
#include "restitch/base/text.hpp"
#include "restitch/framework/deployment.hpp"
#include "restitch/planner/strategy.hpp"

namespace restitch::gui {
namespace {

bool lies_under(const std::string& key, const std::string& parent) {
  return key == parent || key.starts_with(parent + '.');
}

/// Whether the point, and not the text, gives the value at `path`.
bool is_given(const PointDocument& at, const std::string& path) {
  return std::ranges::any_of(at.values, [&](const Setting& setting) {
    const Node* node = find_path(at.document, setting.key);  // which may go by an item's name
    const std::string& key = node != nullptr ? node->path : setting.key;
    return lies_under(path, key) || lies_under(key, path);
  });
}

/// Whether a side takes the key. Nothing while its framework is half typed.
std::optional<bool> side_takes(const Node* side, const std::string& key) {
  const bool launches = std::ranges::count(framework::launch_keys(), key) > 0;
  if (side == nullptr || (!launches && key != "dtype")) return true;
  if (find_path(*side, "layout") != nullptr) return false;
  const Node* name = find_path(*side, "framework");
  if (name == nullptr ||
      std::ranges::count(framework::framework_names(), to_lower(name->scalar)) == 0)
    return std::nullopt;
  if (launches && key != "args" && find_path(*side, "args") != nullptr) return false;
  return !launches || framework::read_framework(*name).takes(key);
}

}  // namespace

std::string Form::Section::path() const {
  const std::string key = spec.key.toStdString();
  return items == nullptr ? key : key + '.' + std::to_string(std::max(0, items->currentIndex()));
}

std::string Form::Section::path(const Field& field) const {
  return path() + '.' + field.spec.key.toStdString();
}

Form::Form(Session& session) : session_(session), kind_(new QComboBox) {
  auto* column = new QVBoxLayout(this);
  column->setContentsMargins(12, 4, 12, 8);
  column->setSpacing(2);
  kind_->setObjectName("kind");
  kind_->setAccessibleName("The kind of workload");
  for (const Starter& starter : starters) kind_->addItem(starter.title);
  connect(kind_, &QComboBox::activated, this, [this](int kind) { change_kind(kind); });
  column->addWidget(kind_);
  for (const SectionSpec& spec : form_sections()) add_section(spec);
  column->addStretch();
  session.watch(this, [this](Change change) {
    if (change == Change::text || change == Change::point) show_text();
    if (change == Change::status) show_problem();
    if (change == Change::scenario) show_defaults();
    if (change != Change::opened || isEnabled()) return;
    for (const Section& section : sections_) section.widget->hide();  // of the file before
  });
  show_text();
}

void Form::add_section(const SectionSpec& spec) {
  auto* widget = new QWidget;
  auto* grid = new QGridLayout(widget);
  Section& section = sections_.emplace_back(Section{spec, widget, grid});
  grid->setContentsMargins(0, 4, 0, 0);
  grid->setVerticalSpacing(4);
  grid->setColumnMinimumWidth(0, 71);
  grid->setColumnMinimumWidth(2, 63);
  grid->setColumnStretch(1, 7);
  grid->setColumnStretch(3, 5);
  auto* heading = new QLabel(spec.title);
  heading->setObjectName("heading");
  grid->addWidget(heading, 0, 0);
  if (!spec.item.isEmpty()) {
    auto* add = new QToolButton;
    add->setText("Add");
    add->setObjectName("add " + spec.item);
    add->setAccessibleName("Add a " + spec.item);
    add->setStyleSheet("padding: 1px 8px");
    section.items = new QComboBox;
    section.items->setObjectName(spec.item + 's');
    section.items->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
    grid->addWidget(section.items, 0, 1, 1, 2);
    grid->addWidget(add, 0, 3, Qt::AlignRight);
    connect(add, &QToolButton::clicked, this, [this, &section] { add_item(section); });
    connect(section.items, &QComboBox::activated, this, [this, &section](int index) {
      show_text();
      show_defaults();
      if (section.spec.item == "tensor") session_.show_tensor(index);
    });
  }
  for (const FieldSpec& field : spec.fields) add_field(section, field);
  layout()->addWidget(widget);
}

void Form::add_field(Section& section, const FieldSpec& spec) {
  auto* edit = new QLineEdit(section.widget);
  Field& field =
      section.fields.emplace_back(Field{spec, new QLabel(spec.label, section.widget), edit});
  field.label->setObjectName("caption");
  field.label->setBuddy(edit);
  field.label->hide();
  edit->hide();
  edit->setObjectName(section.spec.key + (section.items != nullptr ? ".*." : ".") + spec.key);
  edit->setPlaceholderText(spec.hint);
  edit->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
  const auto take = [this, &section, &field](const QString& typed) {
    if (field.edit->text() != typed) field.edit->setText(typed);
    write(section, field, typed);
  };
  connect(edit, &QLineEdit::textEdited, this, take);
  if (spec.is(FieldSpec::file)) {
    QAction* browse = edit->addAction(make_icon(Icon::browse), QLineEdit::TrailingPosition);
    connect(browse, &QAction::triggered, this, [this, take] {
      const QString path = QFileDialog::getOpenFileName(this, "Choose a file", session_.path());
      if (!path.isEmpty()) take(path);
    });
  }
  if (spec.choices.isEmpty()) return;
  QAction* choose = edit->addAction(make_icon(Icon::choose), QLineEdit::TrailingPosition);
  connect(choose, &QAction::triggered, this, [this, &field, take] {
    auto* menu = new QMenu(field.edit);
    menu->setAttribute(Qt::WA_DeleteOnClose);
    for (const QString& choice : field.spec.choices)
      menu->addAction(choice, this, [take, choice] { take(choice); });
    menu->popup(field.edit->mapToGlobal(field.edit->rect().bottomLeft()));
  });
}

void Form::show_text() {
  if (!writing_) typing_in_ = nullptr;
  const std::optional<Node> document = try_parse(session_.text());
  // While the text is not YAML, the fields keep their last values but cannot be changed.
  setEnabled(document && (document->kind == Node::Kind::map || document->kind == Node::Kind::null));
  if (!isEnabled()) return;
  PointDocument at;
  try {
    at = document_at(*document, session_.point());
  } catch (const InputError&) {
    at = {*document};  // planning reports what is wrong with the sweep
  }
  int kind = -1;
  for (int i = 0; i < std::ssize(starters); ++i) {
    if (find_path(at.document, starters[i].key) != nullptr) kind = i;
  }
  if (writing_ && kind < 0) return;  // the field that is typed in stays
  kind_->setCurrentIndex(kind);
  const bool pooled = find_path(at.document, "cluster.pools") != nullptr;
  for (Section& section : sections_) {
    const QString& wanted = section.spec.kind;
    const bool shown = (wanted.isEmpty() || (kind >= 0 && wanted == starters[kind].key)) &&
                       (pooled || section.spec.item != "link");
    if (shown) show_section(section, at);
    section.widget->setVisible(shown);
  }
}

void Form::show_section(Section& section, const PointDocument& at) {
  if (QComboBox* items = section.items) {
    const int chosen = std::max(0, items->currentIndex());
    items->clear();
    const Node* list = find_path(at.document, section.spec.key.toStdString());
    for (const Node& item : list != nullptr ? list->children : std::vector<Node>()) {
      const Node* name = find_path(item, section.spec.item == "link" ? "between" : "name");
      items->addItem(name != nullptr ? qs(field_text(*name))
                                     : section.spec.item + QString::number(items->count()));
    }
    items->setCurrentIndex(std::min(chosen, items->count() - 1));
    items->setVisible(items->count() > 0);
  }
  const Node* map = find_path(at.document, section.path());
  const bool is_side = section.spec.key.startsWith("weight_sync.");
  const bool by_pool =
      section.spec.key == "cluster" && find_path(at.document, "cluster.pools") != nullptr;
  const bool vacant = by_pool || (section.items != nullptr && map == nullptr);
  bool moved = false;
  for (Field& field : section.fields) {
    const Node* node = find_path(at.document, section.path(field));
    const bool typing = field.edit == typing_in_;
    const bool usual =
        !vacant && !field.spec.is(FieldSpec::rare) &&
        side_takes(is_side ? map : nullptr, field.spec.key.toStdString()).value_or(field.shown);
    const bool shown = node != nullptr || typing || usual;
    moved |= std::exchange(field.shown, shown) != shown;
    if (typing) continue;
    const bool given = is_given(at, section.path(field));
    field.edit->setText(node != nullptr ? qs(field_text(*node)) : QString());
    field.edit->setCursorPosition(0);
    field.edit->setReadOnly(given);
    for (QAction* action : field.edit->actions()) action->setEnabled(!given);
    field.edit->setToolTip(
        qs(section.path(field)) +
        (given ? "\nThe open point gives this value. Keep the point to edit it." : ""));
  }
  int slot = 2;
  for (Field& field : section.fields) {
    if (!moved) break;
    for (QWidget* widget : std::array<QWidget*, 2>{field.label, field.edit}) {
      section.grid->removeWidget(widget);
      widget->setVisible(field.shown);
    }
    if (!field.shown) continue;
    const bool wide = field.spec.is(FieldSpec::wide);
    if (wide) slot += slot % 2;
    section.grid->addWidget(field.label, slot / 2, slot % 2 * 2);
    section.grid->addWidget(field.edit, slot / 2, slot % 2 * 2 + 1, 1, wide ? 3 : 1);
    slot += wide ? 2 : 1;
  }
}

/// An empty field shows the value that is in force.
void Form::show_defaults() {
  const ScenarioPtr& scenario = session_.scenario();
  for (Section& section : sections_) {
    QHash<QString, QString> in_force;
    const bool of_pool = section.spec.item == "pool";
    if (scenario && (of_pool || section.spec.key == "cluster") &&
        of_pool != scenario->cluster.pools.empty()) {
      const std::span<const Cluster> pools = scenario->cluster.parts();
      const Cluster& pool = pools[std::clamp<Index>(of_pool ? section.items->currentIndex() : 0, 0,
                                                    std::ssize(pools) - 1)];
      in_force = {{"preset", qs(pool.preset)},
                  {"nodes", QString::number(pool.nodes)},
                  {"gpus_per_node", QString::number(pool.gpus_per_node)},
                  {"nic.per_node", QString::number(pool.nics_per_node)},
                  {"nvlink.bandwidth", rate_text(pool.nvlink.bandwidth)},
                  {"nic.bandwidth", rate_text(pool.nic.bandwidth)}};
    }
    for (Field& field : section.fields) {
      field.edit->setPlaceholderText(in_force.value(field.spec.key, field.spec.hint));
      if (scenario && field.spec.key == "strategy")
        field.spec.choices = qs(strategy_names(scenario->workload));
    }
  }
}

// The message stands beside the form, so that no field moves under the hand that types.
void Form::show_problem() {
  const Problem& problem = session_.problem();
  if (std::exchange(shown_problem_, problem.message) == problem.message) return;
  for (const Section& section : sections_) {
    for (const Field& field : section.fields) {
      const bool wrong = lies_under(problem.key.toStdString(), section.path(field));
      if (field.edit->property("wrong").toBool() == wrong) continue;
      field.edit->setProperty("wrong", wrong);
      field.edit->style()->polish(field.edit);
    }
  }
}

}  // namespace restitch::gui
