#pragma once

#include <QString>
#include <QStringList>
#include <string_view>

#include "gui/data/trail.hpp"

// The wording that several views share.
namespace restitch::gui {

inline QString qs(std::string_view text) { return QString::fromUtf8(text.data(), text.size()); }
QStringList qs(const std::vector<std::string>& texts);

QString bytes_text(double bytes);
QString rate_text(double bytes_per_second);
QString seconds_text(double seconds);
/// With the two digits that are known of a pause.
QString pause_text(double seconds);
QString percent_text(double share);
/// "1.04×", or a dash where there is no floor.
QString ratio_text(double seconds, double floor);
/// "−12%", "+3.5%", "2.40×" or "same"
QString change_text(double now, double before);
/// "rate cap"
QString term_text(const std::string& term);
/// "1 node", "1,024 GPUs"
QString count_text(Index count, const QString& noun);
/// "4 × 2"
QString shape_text(const Shape& shape);

/// "node 3", "nodes 8–15"
QString nodes_text(const Run& run, const NodeActivity& nodes);
/// What the fullest GPU holds, as a sentence.
QString memory_text(const Run& run);
/// "send 0 → 8, 4 MB"
QString operation_title(const Run& run, int id);
/// The title, when it ran and what it waited for: a line each.
QStringList operation_details(const Run& run, int id);
/// Those lines, and the first tensors that it carries.
QString operation_tip(const Run& run, int id);
/// "w [0:4, 8:16]"
QString cargo_text(const Run& run, const Cargo& cargo);
QString trail_name(const Run& run, const Trail& trail);

}  // namespace restitch::gui
