#include "gui/window/form.hpp"

#include <QAction>
#include <QComboBox>
#include <QGridLayout>
#include <QLabel>
#include <QLineEdit>
#include <QMenu>
#include <QRegularExpression>
#include <QSpinBox>
#include <QStyle>
#include <QToolButton>
#include <array>

#include "gui/data/text_edit.hpp"
#include "gui/model/words.hpp"
#include "gui/window/icons.hpp"
#include "restitch/family/config.hpp"
#include "restitch/framework/framework.hpp"
#include "restitch/planner/strategy.hpp"

namespace restitch::gui {
namespace {

struct WorkloadKind {
  const char* key;
  const char* title;
  const char* starter;
};
constexpr std::array workload_kinds{
    WorkloadKind{"redistribute", "Redistribute tensors", R"(
  source: {mesh: [8], placements: [Shard(0)]}
  target: {mesh: [2, 4], placements: [Replicate(), Shard(1)]}
  tensors:
    - {name: w, shape: [8192, 8192], dtype: bfloat16})"},
    WorkloadKind{"collective", "Collective", " {op: all_reduce, ranks: 0-15, size: 256 MiB}"},
    WorkloadKind{"weight_sync", "Weight sync of a model", R"(
  model: Llama-3.1-8B
  source: {framework: megatron, gpus: 8, tp: 2}
  target: {framework: vllm, gpus: 8, tp: 4})"}};

/// Longer texts are not parsed at every key stroke, so the form leaves them to the text editor.
constexpr qsizetype longest_form_text = 200'000;

QStringList to_list(const std::vector<std::string>& names) {
  QStringList list;
  for (const std::string& name : names) list << qs(name);
  return list;
}

std::optional<Node> try_parse(const QString& text) {
  if (text.size() > longest_form_text) return std::nullopt;
  try {
    return parse_document(text.toStdString(), "text");
  } catch (const InputError&) {
    return std::nullopt;
  }
}

/// What was typed, as a YAML value. Anything odd is quoted, for the scenario's reader to judge.
QString yaml_value(QString typed, const QString& key, bool list) {
  typed = typed.trimmed();
  if (typed.isEmpty()) return typed;
  if (list) typed.replace(QRegularExpression(R"((?<=\d)\s*[x×]\s*(?=\d))"), ", ");
  QString value = typed;
  const bool bracketed = typed.startsWith('[');
  if (!bracketed && (list || (key.endsWith("ranks") && typed.contains(',')))) {
    value = '[' + typed + ']';
  }
  const std::optional<Node> probe = try_parse("{a: " + value + ", b: 0}");
  if (probe && probe->children.size() == 2 && probe->children[0].kind != Node::Kind::null) {
    return value;
  }
  return '\'' + typed.replace('\'', "''") + '\'';
}

bool lies_under(const QString& key, const QString& parent) {
  return key == parent || key.startsWith(parent + '.');
}

}  // namespace

Form::Form(Session& session)
    : session_(session), kind_(new QComboBox), tensor_(new QComboBox), point_(new QSpinBox) {
  auto* column = new QVBoxLayout(this);
  column->setContentsMargins(12, 4, 12, 8);
  column->setSpacing(2);
  kind_->setObjectName("kind");
  for (const WorkloadKind& kind : workload_kinds) kind_->addItem(kind.title);
  connect(kind_, &QComboBox::activated, this, [this](int kind) { change_kind(kind); });
  column->addWidget(kind_);
  point_->setObjectName("point");
  point_->setPrefix("Sweep point ");
  point_->setMinimum(1);
  connect(point_, &QSpinBox::valueChanged, this, [this](int at) { session_.show_point(at - 1); });
  column->addWidget(point_);
  add_sections();
  column->addStretch();
  session.watch(this, [this](Change change) {
    if (change == Change::text && !writing_) show_text();
    if (change == Change::scenario) show_scenario();
    if (change == Change::status) show_problem();
  });
  show_text();
  show_scenario();
}

void Form::add_sections() {
  const QStringList dtypes{"bfloat16", "float16", "float32", "float8_e4m3fn", "int8"};
  add_section(
      "weight_sync", "weight_sync", "Model",
      {{"Name", "model", "a name, or a config.json", to_list(family::builtin_names()), false, true},
       {"Dtype", "dtype", "bfloat16", dtypes},
       {"Colocated", "colocated", "false", {"false", "true"}}});
  for (const auto& [side, title] : {std::pair{".source", "Source"}, {".target", "Target"}}) {
    add_section("redistribute", QString("redistribute") + side, title,
                {{"Mesh", "mesh", "2, 4", {}, true},
                 {"Ranks", "ranks", "next free"},
                 {"Placements", "placements", "Replicate(), Shard(0)", {}, true, true}});
    add_section("weight_sync", QString("weight_sync") + side, title,
                {{"Framework", "framework", "", to_list(framework::framework_names())},
                 {"GPUs", "gpus"},
                 {"TP", "tp", "1"},
                 {"PP", "pp", "1"},
                 side == QString(".source") ? Spec{"EP", "ep", "1"} : Spec{"DP", "dp", "1"},
                 side == QString(".source")
                     ? Spec{"CP", "cp", "1"}
                     : Spec{"Expert par.", "expert_parallel", "false", {"false", "true"}}});
  }
  QGridLayout* tensors = add_section("redistribute", "redistribute.tensors.*", "Tensor",
                                     {{"Shape", "shape", "8192, 8192", {}, true, true},
                                      {"Dtype", "dtype", "", dtypes},
                                      {"Copies", "count", "1"}});
  auto* add = new QToolButton;
  add->setText("Add");
  add->setObjectName("add tensor");
  add->setStyleSheet("padding: 1px 8px");
  tensor_->setObjectName("tensors");
  tensor_->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
  tensors->addWidget(tensor_, 0, 1, 1, 2);
  tensors->addWidget(add, 0, 3, Qt::AlignRight);
  connect(add, &QToolButton::clicked, this, [this] { add_tensor(); });
  connect(tensor_, &QComboBox::activated, this, [this](int index) {
    show_text();
    session_.show_tensor(index);
  });
  add_section("collective", "collective", "Collective",
              {{"Operation",
                "op",
                "",
                {"all_reduce", "reduce_scatter", "all_gather", "all_to_all", "all_to_all_v",
                 "broadcast", "reduce", "gather", "scatter", "send_recv", "barrier"},
                false,
                true},
               {"Ranks", "ranks", "0-15"},
               {"Size", "size", "1 GiB"},
               {"Dtype", "dtype", "float32", dtypes},
               {"Reduce", "reduce", "sum", {"sum", "avg", "max", "min", "prod"}},
               {"Root", "root", "first rank"}});
  add_section("", "cluster", "Cluster",
              {{"Preset", "preset", "h100", to_list(preset_names())},
               {"Nodes", "nodes"},
               {"GPUs/node", "gpus_per_node"},
               {"NICs/node", "nic.per_node"},
               {"NVLink", "nvlink.bandwidth"},
               {"NIC", "nic.bandwidth"}});
  add_section("", "options", "Plan",
              {{"Strategy", "strategy", "auto", {"auto"}, false, true},
               {"Memory cap", "extra_memory", "none"},
               {"Bucket", "bucket", "256 MiB"}});
}

QGridLayout* Form::add_section(const QString& kind, const QString& key, const QString& title,
                               const std::vector<Spec>& specs) {
  auto* widget = new QWidget;
  auto* grid = new QGridLayout(widget);
  grid->setContentsMargins(0, 4, 0, 0);
  grid->setVerticalSpacing(4);
  grid->setColumnMinimumWidth(0, 71);
  grid->setColumnMinimumWidth(2, 62);
  grid->setColumnStretch(1, 7);
  grid->setColumnStretch(3, 5);
  auto* heading = new QLabel(title);
  heading->setObjectName("heading");
  grid->addWidget(heading, 0, 0);
  int slot = 2;
  for (Spec spec : specs) {
    spec.key = key + '.' + spec.key;
    if (spec.wide) slot += slot % 2;
    auto* label = new QLabel(spec.label);
    label->setObjectName("caption");
    QLineEdit* edit = add_field(spec);
    label->setBuddy(edit);
    grid->addWidget(label, slot / 2, slot % 2 * 2);
    grid->addWidget(edit, slot / 2, slot % 2 * 2 + 1, 1, spec.wide ? 3 : 1);
    slot += spec.wide ? 2 : 1;
  }
  auto* complaint = new QLabel;
  complaint->setObjectName("complaint");
  complaint->setTextFormat(Qt::PlainText);
  complaint->setWordWrap(true);
  grid->addWidget(complaint, (slot + 1) / 2, 0, 1, 4);
  complaint->hide();
  layout()->addWidget(widget);
  sections_.push_back({kind, key, widget, complaint});
  return grid;
}

QLineEdit* Form::add_field(const Spec& spec) {
  auto* edit = new QLineEdit;
  edit->setObjectName(spec.key);
  edit->setPlaceholderText(spec.hint);
  edit->setToolTip(spec.key);
  edit->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
  const std::size_t index = fields_.size();
  fields_.push_back({spec, edit});
  connect(edit, &QLineEdit::textEdited, this,
          [this, index](const QString& typed) { write(fields_[index], typed); });
  if (spec.choices.isEmpty()) return edit;
  QAction* choose = edit->addAction(make_icon(Icon::choose), QLineEdit::TrailingPosition);
  connect(choose, &QAction::triggered, this, [this, index, edit] {
    auto* menu = new QMenu(edit);
    menu->setAttribute(Qt::WA_DeleteOnClose);
    for (const QString& choice : fields_[index].spec.choices) {
      menu->addAction(choice, this, [this, index, edit, choice] {
        edit->setText(choice);
        write(fields_[index], choice);
      });
    }
    menu->popup(edit->mapToGlobal(edit->rect().bottomLeft()));
  });
  return edit;
}

QString Form::key_of(const Field& field) const {
  return QString(field.spec.key)
      .replace('*', QString::number(std::max(0, tensor_->currentIndex())));
}

void Form::write(const Field& field, const QString& typed) {
  if (std::exchange(typing_in_, field.edit) != field.edit) before_typing_ = session_.text();
  const QString key = key_of(field);
  writing_ = true;
  try {
    session_.edit(qs(with_value(before_typing_.toStdString(), key.toStdString(),
                                yaml_value(typed, key, field.spec.list).toStdString())));
  } catch (const InputError& error) {
    session_.report(qs(error.what()));
  }
  writing_ = false;
}

void Form::change_kind(int kind) {
  std::string text = session_.text().toStdString();
  const WorkloadKind& chosen = workload_kinds.at(kind);
  const std::optional<Node> document = try_parse(session_.text());
  if (!document || find_path(*document, chosen.key) != nullptr) return;
  // All of these belong to the old workload. Undo in the text brings them back.
  for (const char* key : {"redistribute", "collective", "weight_sync", "options.strategy",
                          "cluster.nodes", "sweep", "expect"}) {
    text = with_value(text, key, "");
  }
  const Node rest = parse_document(text, "text");
  if (rest.children.empty() || text.starts_with('{'))
    text = rest.children.empty() ? "" : to_yaml_text(rest);
  if (!text.empty() && !text.ends_with('\n')) text += '\n';
  session_.edit(qs(text) + chosen.key + ':' + chosen.starter + '\n');
}

void Form::add_tensor() {
  const std::optional<Node> document = try_parse(session_.text());
  const Node* list = document ? find_path(*document, "redistribute.tensors") : nullptr;
  if (list == nullptr || list->kind != Node::Kind::list || list->children.empty()) return;
  const Node* shape = find_path(list->children.back(), "shape");
  const QString item = QString("{name: tensor%1, shape: [%2], dtype: bfloat16}")
                           .arg(list->children.size())
                           .arg(shape != nullptr ? qs(field_text(*shape)) : "1024");
  session_.edit(qs(with_item(session_.text().toStdString(), list->path, item.toStdString())));
  tensor_->setCurrentIndex(tensor_->count() - 1);
  show_text();
}

void Form::show_text() {
  typing_in_ = nullptr;
  const std::optional<Node> document = try_parse(session_.text());
  // While the text is not YAML, the fields keep their last values but cannot be changed.
  setEnabled(document && (document->kind == Node::Kind::map || document->kind == Node::Kind::null));
  if (!isEnabled()) return;
  int kind = -1;
  for (int i = 0; i < std::ssize(workload_kinds); ++i) {
    if (find_path(*document, workload_kinds[i].key) != nullptr) kind = i;
  }
  kind_->setCurrentIndex(kind);
  for (const Section& section : sections_) {
    section.widget->setVisible(section.kind.isEmpty() ||
                               (kind >= 0 && section.kind == workload_kinds[kind].key));
  }
  const int chosen = std::max(0, tensor_->currentIndex());
  tensor_->clear();
  if (const Node* list = find_path(*document, "redistribute.tensors")) {
    for (const Node& item : list->children) {
      const Node* name = find_path(item, "name");
      tensor_->addItem(name != nullptr ? qs(name->scalar)
                                       : QString("tensor%1").arg(tensor_->count()));
    }
  }
  tensor_->setCurrentIndex(std::min(chosen, tensor_->count() - 1));
  for (const Field& field : fields_) {
    const Node* node = find_path(*document, key_of(field).toStdString());
    field.edit->setText(node != nullptr ? qs(field_text(*node)) : QString());
    field.edit->setCursorPosition(0);
  }
}

void Form::show_scenario() {
  const QSignalBlocker quiet(point_);
  point_->setVisible(session_.points() > 1);
  point_->setMaximum(static_cast<int>(session_.points()));
  point_->setSuffix(QString(" of %1").arg(session_.points()));
  point_->setValue(static_cast<int>(session_.point() + 1));
  if (!session_.scenario()) return;
  // An empty field shows the value that is in force.
  const Cluster& cluster = session_.scenario()->cluster;
  const QHash<QString, QString> in_force{
      {"cluster.nodes", QString::number(cluster.nodes)},
      {"cluster.gpus_per_node", QString::number(cluster.gpus_per_node)},
      {"cluster.nic.per_node", QString::number(cluster.nics_per_node)},
      {"cluster.nvlink.bandwidth", rate_text(cluster.nvlink.bandwidth)},
      {"cluster.nic.bandwidth", rate_text(cluster.nic.bandwidth)}};
  for (Field& field : fields_) {
    const bool by_pool = !cluster.pools.empty() && field.spec.key.startsWith("cluster.");
    field.edit->setPlaceholderText(by_pool ? "by pool"
                                           : in_force.value(field.spec.key, field.spec.hint));
    if (field.spec.key == "options.strategy") {
      field.spec.choices = to_list(strategy_names(session_.scenario()->workload));
    }
  }
}

void Form::show_problem() {
  const Problem& problem = session_.problem();
  if (std::exchange(shown_problem_, problem.message) == problem.message) return;
  const Section* home = nullptr;
  for (const Section& section : sections_) {
    section.complaint->hide();
    if (lies_under(problem.key, section.key.section(".*", 0, 0))) home = &section;
  }
  if (home != nullptr) {
    home->complaint->setText(problem.cause);
    home->complaint->show();
  }
  for (const Field& field : fields_) {
    field.edit->setProperty("wrong", lies_under(problem.key, key_of(field)));
    field.edit->style()->polish(field.edit);
  }
}

}  // namespace restitch::gui
