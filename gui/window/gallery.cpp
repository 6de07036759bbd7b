#include "gui/window/gallery.hpp"

#include <QBoxLayout>
#include <QLineEdit>
#include <QListWidget>
#include <QStyledItemDelegate>

#include "gui/data/stamps.hpp"
#include "gui/model/words.hpp"
#include "gui/paint/ink.hpp"
#include "restitch/scenario/sweep.hpp"

namespace restitch::gui {
namespace {

constexpr int description_role = Qt::UserRole;
constexpr int picture_role = Qt::UserRole + 1;
constexpr QSize picture_size(128, 52);

void draw_layout_sketch(Ink& ink, const QRectF& area, const Layout& layout) {
  const Shape& shape = layout.shape();
  for (const Layout::Cell& cell : layout.cells()) {
    QRectF tile = area;
    for (std::size_t dim = 0; dim < std::min<std::size_t>(2, shape.size()); ++dim) {
      const double begin = static_cast<double>(cell.box[dim].begin) / shape[dim];
      const double size = static_cast<double>(cell.box[dim].size()) / shape[dim];
      tile = dim == 0 ? QRectF(tile.left(), area.top() + begin * area.height(), tile.width(),
                               size * area.height())
                      : QRectF(area.left() + begin * area.width(), tile.top(), size * area.width(),
                               tile.height());
    }
    // Ranks that hold the same tile share it.
    std::vector<Rank> holders = ranks_of(layout, cell);
    holders.resize(std::min<std::size_t>(holders.size(), 8));
    const double width = tile.width() / holders.size();
    for (const Rank rank : holders) {
      ink.box(inset(cut_left(tile, width), width > 3 && tile.height() > 3 ? 0.4 : 0),
              rank_color(rank), 1);
    }
  }
}

QImage sketch_of(const Example& example) {
  const Sweep sweep(parse_document(example.text, example.name));
  const Workload workload = read_scenario(sweep.document(0), example.name).workload;
  QImage image(picture_size * 2, QImage::Format_ARGB32_Premultiplied);
  image.setDevicePixelRatio(2);
  image.fill(Qt::transparent);
  if (workload.tensors.empty()) return image;
  QPainter painter(&image);
  Ink ink(painter);
  QRectF area({}, picture_size);
  const Tensor& tensor = workload.tensors[telling_tensor(workload)];
  draw_layout_sketch(ink, cut_left(area, area.height()), *tensor.source.layout);
  draw_layout_sketch(ink, cut_right(area, area.height()), *tensor.target.layout);
  ink.head(area.center(), area.center() + QPointF(5, 0), 9, QColor(0x7f8aa0));
  return image;
}

class ExampleCard : public QStyledItemDelegate {
 public:
  using QStyledItemDelegate::QStyledItemDelegate;

 private:
  [[nodiscard]] QSize sizeHint(const QStyleOptionViewItem& /*option*/,
                               const QModelIndex& /*index*/) const override {
    return {430, 92};
  }

  void paint(QPainter* painter, const QStyleOptionViewItem& option,
             const QModelIndex& index) const override {
    painter->save();
    Ink ink(*painter);
    QRectF area = inset(option.rect, 5);
    ink.card(area);
    if (option.state.testAnyFlags(QStyle::State_Selected | QStyle::State_MouseOver)) {
      ink.frame(area, QPen(theme().accent, 1.5), 10);
    }
    area.adjust(12, 6, -8, -6);
    const QRectF picture = cut_left(area, picture_size.width() + 12);
    painter->drawImage(QPointF(picture.left(), picture.center().y() - picture_size.height() / 2.0),
                       index.data(picture_role).value<QImage>());
    ink.text(cut_top(area, 22), index.data().toString(), {13, theme().text, true});
    ink.paragraph(area, index.data(description_role).toString(), small_print());
    painter->restore();
  }
};

}  // namespace

Gallery::Gallery(QWidget* parent, std::function<void(const Example&)> open)
    : QDialog(parent),
      list_(new QListWidget),
      // An example that cannot be read says so when it is opened; here it only lacks its picture.
      illustrator_([] {}, [this](const QString&, int) { illustrate_next(); }) {
  setWindowTitle("Examples");
  resize(910, 620);
  auto* search = new QLineEdit;
  search->setPlaceholderText("Find an example…");
  list_->setObjectName("examples");
  list_->setItemDelegate(new ExampleCard(list_));
  list_->setFlow(QListView::LeftToRight);
  list_->setWrapping(true);
  list_->setResizeMode(QListView::Adjust);
  list_->setMouseTracking(true);
  auto* column = new QVBoxLayout(this);
  column->addWidget(search);
  column->addWidget(list_);

  // The introductory ones lie at the top of the folder.
  for (const Example& example : examples()) examples_.push_back(example);
  std::stable_partition(examples_.begin(), examples_.end(), [](const Example& example) {
    return example.name.find('/') == std::string_view::npos;
  });
  std::stable_partition(examples_.begin(), examples_.end(),
                        [](const Example& example) { return example.name == first_example; });
  for (const Example& example : examples_) {
    auto* item = new QListWidgetItem(qs(example.name), list_);
    item->setData(description_role,
                  qs(example.text).section('\n', 0, 0).mid(1).trimmed().remove('`'));
  }
  connect(search, &QLineEdit::textChanged, this, [this](const QString& word) {
    for (int row = 0; row < list_->count(); ++row) {
      QListWidgetItem* item = list_->item(row);
      const QString text = item->text() + ' ' + item->data(description_role).toString();
      item->setHidden(!text.contains(word, Qt::CaseInsensitive));
    }
  });
  const auto choose = [this, open = std::move(open)](const QListWidgetItem* item) {
    if (!isVisible()) return;  // a click can also activate
    accept();
    open(examples_[list_->row(item)]);
  };
  connect(list_, &QListWidget::itemClicked, this, choose);
  connect(list_, &QListWidget::itemActivated, this, choose);
  illustrate_next();
}

void Gallery::illustrate_next() {
  const int row = illustrated_++;
  if (row >= list_->count()) return;
  illustrator_.compute("drawing", [this, row, example = examples_[row]]() -> Worker::Then {
    return [this, row, image = sketch_of(example)] {
      list_->item(row)->setData(picture_role, image);
      illustrate_next();
    };
  });
}

}  // namespace restitch::gui
