// A titled SVG chart with two axes. pugixml escapes the text.
#pragma once

#include <cmath>
#include <filesystem>
#include <format>
#include <pugixml.hpp>
#include <string>
#include <vector>

/// Maps values from `low` to `high` onto pixels from `start` to `end`.
struct Axis {
  std::string label;
  double low, high;
  bool logarithmic = false;
  double start = 0, end = 0;

  double pixel(double value) const {
    return start +
           (end - start) * (logarithmic ? std::log(value / low) / std::log(high / low) : (value - low) / (high - low));
  }

  /// Up to nine round values.
  std::vector<double> ticks() const {
    const double first = logarithmic ? std::log10(low) : low, last = logarithmic ? std::log10(high) : high;
    const double least = logarithmic || last - first >= 3 ? std::max((last - first) / 8, 1.0) : (last - first) / 8;
    const double unit = std::pow(10, std::floor(std::log10(least)));
    const double step = unit * (least <= unit ? 1 : (least <= 2 * unit ? 2 : (least <= 5 * unit ? 5 : 10)));
    std::vector<double> values;
    const auto at = [&](long long i) { return static_cast<double>(i) * step; };
    for (auto i = std::llround(std::ceil(first / step - 1e-9)); at(i) <= last + 1e-9; ++i) {
      values.push_back(logarithmic ? std::pow(10, at(i)) : at(i));
    }
    return values;
  }
};

class Chart {
 public:
  using Attributes = std::initializer_list<std::pair<const char*, std::string>>;
  using Points = std::vector<std::pair<double, double>>;
  static constexpr double left = 72, top = 84, plot_height = 300;
  static constexpr const char *ink = "#1f2933", *muted = "#66727f", *faint = "#e4e8ec";

  Chart(const std::string& title, const std::string& subtitle, Axis across, Axis up, double plot_width = 616)
      : x(std::move(across)), y(std::move(up)) {
    x.start = left, x.end = left + plot_width, y.start = top + plot_height, y.end = top;
    root_ = document_.append_child("svg");
    set(root_, {{"xmlns", "http://www.w3.org/2000/svg"},
                {"viewBox", "0 0 720 440"},
                {"width", "720"},
                {"height", "440"},
                {"font-family", "sans-serif"},
                {"font-size", "12"},
                {"fill", muted}});
    root_.append_child("title").text() = title.c_str();
    add("rect", {{"width", "720"}, {"height", "440"}, {"fill", "white"}});
    set(text(left, 28, title), {{"font-size", "17"}, {"font-weight", "bold"}, {"fill", ink}});
    text(left, 47, subtitle);
    for (const double tick : x.ticks()) {
      line({{tick, y.low}, {tick, y.high}}, faint, 1);
      text(x.pixel(tick), y.start + 18, short_number(tick), "middle");
    }
    for (const double tick : y.ticks()) {
      line({{x.low, tick}, {x.high, tick}}, faint, 1);
      text(left - 8, y.pixel(tick) + 4, short_number(tick), "end");
    }
    text((x.start + x.end) / 2, y.start + 40, x.label, "middle");
    set(text(-(y.start + y.end) / 2, 22, y.label, "middle"), {{"transform", "rotate(-90)"}});
  }

  Axis x, y;

  static std::string number(double pixels) { return std::format("{:g}", std::round(pixels * 10) / 10); }
  static void set(pugi::xml_node node, Attributes attributes) {
    for (const auto& [name, value] : attributes) node.append_attribute(name) = value.c_str();
  }
  pugi::xml_node add(const char* element, Attributes attributes) {
    const pugi::xml_node node = root_.append_child(element);
    set(node, attributes);
    return node;
  }

  /// At a place in pixels; `line` and `dot` take values.
  pugi::xml_node text(double across, double down, const std::string& words, const char* anchor = "start") {
    pugi::xml_node node = add("text", {{"x", number(across)}, {"y", number(down)}, {"text-anchor", anchor}});
    node.text() = words.c_str();
    return node;
  }
  pugi::xml_node line(const Points& points, const char* colour, double width) {
    std::string list;
    for (const auto& [across, up] : points) list += number(x.pixel(across)) + ',' + number(y.pixel(up)) + ' ';
    return add("polyline", {{"points", list},
                            {"fill", "none"},
                            {"stroke", colour},
                            {"stroke-width", number(width)},
                            {"stroke-linejoin", "round"}});
  }
  void dot(double across, double up, const std::string& colour, double radius) {
    add("circle",
        {{"cx", number(x.pixel(across))}, {"cy", number(y.pixel(up))}, {"r", number(radius)}, {"fill", colour}});
  }
  /// Adds an entry to the row above the plot.
  void legend(const std::string& colour, const std::string& words) {
    add("rect",
        {{"x", number(legend_end_)}, {"y", "61"}, {"width", "12"}, {"height", "12"}, {"rx", "2"}, {"fill", colour}});
    text(legend_end_ + 17, 71, words);
    legend_end_ += 36 + 6.5 * static_cast<double>(words.size());
  }

  void save(const std::filesystem::path& path) const {
    if (!document_.save_file(path.c_str(), "")) throw std::runtime_error("cannot write " + path.string());
  }

 private:
  static std::string short_number(double value) {
    if (value < 1e3 || value >= 1e12) return std::format("{:g}", value);
    const int thousands = value < 1e6 ? 1 : (value < 1e9 ? 2 : 3);
    return std::format("{:g}{}", value / std::pow(1e3, thousands), "kMG"[thousands - 1]);
  }

  pugi::xml_document document_;
  pugi::xml_node root_;
  double legend_end_ = left;
};
