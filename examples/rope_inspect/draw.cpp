// The four pictures of a rotation.
#include <numbers>

#include "chart.hpp"
#include "model.hpp"

using namespace ropekit;

namespace {

constexpr double full_turn = 2 * std::numbers::pi;
constexpr const char *blue = "#1c64b8", *orange = "#e8903a";

template <class Number>
double real(Number value) {
  return static_cast<double>(value);
}

bool is_scaled(const Config& config) { return !std::holds_alternative<NoScaling>(config.scaling); }

Config unscaled(Config config) {
  config.scaling = NoScaling{};
  return config;
}

// Rotated copies of a head, one for each position.
std::vector<double> rotated(const Config& config, const std::vector<double>& head,
                            const std::vector<Index>& positions) {
  std::vector<double> rows;
  for (std::size_t i = 0; i < positions.size(); ++i) rows.insert(rows.end(), head.begin(), head.end());
  const Frequencies result = frequencies(config);
  const ComputedRope<double> rope(config,
                                  {result.per_pair.data(), static_cast<Index>(result.per_pair.size()), result.gain});
  rope.apply(heads_first(rows, 1, static_cast<Index>(positions.size()), config.head_dim), positions);
  return rows;
}

Chart wavelength_chart(const Config& config, const std::string& subject) {
  const double context = real(config.max_position);
  double least = context, most = context;
  const auto curve = [&](const Config& of) {
    Chart::Points points;
    const auto wavelengths = inspect::wavelengths(of);
    for (std::size_t j = 0; j < wavelengths.size(); ++j) {
      if (!wavelengths[j]) continue;
      points.emplace_back(real(j), std::min(*wavelengths[j], 1e100));
      least = std::min(least, points.back().second), most = std::max(most, points.back().second);
    }
    return points;
  };
  const Chart::Points before = curve(unscaled(config)), after = curve(config);
  Chart chart("Wavelength of each pair", subject, {"pair", -0.5, real(before.size()) - 0.5},
              {"positions per turn", least / 2, most * 2, true});
  Chart::set(chart.line({{chart.x.low, context}, {chart.x.high, context}}, Chart::muted, 1),
             {{"stroke-dasharray", "5 4"}});
  chart.text(Chart::left + 6, chart.y.pixel(context) - 6, std::format("context: {} positions", config.max_position));
  if (is_scaled(config)) {
    chart.line(before, orange, 2);
    chart.legend(orange, "before scaling");
    chart.legend(blue, after.size() < before.size() ? "after scaling (the other pairs stand still)" : "after scaling");
  }
  for (const auto& [pair, wavelength] : after) chart.dot(pair, wavelength, blue, after.size() > 64 ? 2 : 3);
  return chart;
}

// A cycle of colours, light at no turn and dark at half a turn.
std::string colour_at(double turns) {
  constexpr double stops[5][3] = {{244, 241, 236}, {84, 150, 205}, {38, 30, 72}, {222, 124, 62}, {244, 241, 236}};
  const auto stop = static_cast<int>(turns * 4);
  const auto channel = [&](int c) {
    return std::lround(stops[stop][c] + (turns * 4 - stop) * (stops[stop + 1][c] - stops[stop][c]));
  };
  return std::format("#{:02x}{:02x}{:02x}", channel(0), channel(1), channel(2));
}

Chart angle_chart(const Config& config, const std::string& subject) {
  constexpr Index shades = 32;
  const inspect::Grid grid = inspect::angles(config, starting_at(0, std::min<Index>(config.max_position, 100)));
  Chart chart("Angle by position and pair", subject, {"position", -0.5, real(grid.rows) - 0.5},
              {"pair", -0.5, real(grid.columns) - 0.5});
  const auto shade = [&](Index position, Index pair) {
    const double turns = grid.at(position, pair) / full_turn;
    return static_cast<std::size_t>(std::lround((turns - std::floor(turns)) * shades) % shades);
  };
  // One path for each shade, with a stroke for each run of cells, keeps the file small.
  std::vector<std::string> paths(shades);
  for (Index pair = 0; pair < grid.columns; ++pair) {
    for (Index first = 0, end = 0; first < grid.rows; first = end) {
      while (end < grid.rows && shade(end, pair) == shade(first, pair)) ++end;
      paths[shade(first, pair)] += std::format("M{} {}h{}", first, pair, end - first);
    }
  }
  const std::string to_pixels = std::format("matrix({:g} 0 0 {:g} {:g} {:g})", chart.x.pixel(1) - chart.x.pixel(0),
                                            chart.y.pixel(1) - chart.y.pixel(0), Chart::left, chart.y.pixel(0));
  pugi::xml_node cells = chart.add("g", {{"transform", to_pixels}, {"shape-rendering", "crispEdges"}});
  for (std::size_t i = 0; i < paths.size(); ++i) {
    Chart::set(cells.append_child("path"), {{"stroke", colour_at(real(i) / shades)}, {"d", paths[i]}});
  }
  const char* const quarters[] = {"0\u00b0", "90\u00b0", "180\u00b0", "270\u00b0"};
  for (int i = 0; i < 4; ++i) chart.legend(colour_at(i / 4.0), quarters[i]);
  return chart;
}

Chart path_chart(const Config& config, const std::string& subject, Index pair) {
  const inspect::PairElements elements = inspect::pair_elements(config, pair);
  const Frequencies result = frequencies(config);
  const double frequency = result.per_pair[static_cast<std::size_t>(pair)];
  const std::optional<double> wavelength = inspect::wavelengths(config)[static_cast<std::size_t>(pair)];
  // Nearly one turn, or as much of one as the context allows.
  const double reach = std::min(wavelength.value_or(1) * 0.96, real(config.max_position - 1));
  const auto step = static_cast<Index>(std::max(1.0, std::ceil(std::min(wavelength.value_or(1) / 24, reach))));
  std::vector<Index> positions;
  for (Index position = 0; real(position) <= reach; position += step) positions.push_back(position);
  std::vector<double> head(static_cast<std::size_t>(config.head_dim));
  head[static_cast<std::size_t>(elements.x)] = 1;
  const std::vector<double> rows = rotated(config, head, positions);
  const auto view = heads_first(rows, 1, static_cast<Index>(positions.size()), config.head_dim);

  const double edge = 1.35 * std::max(result.gain, 1.0);
  Chart chart(std::format("Path of pair {}", pair), subject, {std::format("x (element {})", elements.x), -edge, edge},
              {std::format("y (element {})", elements.y), -edge, edge}, Chart::plot_height);
  const auto arc = [](double radius, double angle) {
    Chart::Points points;
    for (int i = 0; i <= 72; ++i)
      points.emplace_back(radius * std::cos(angle * i / 72), radius * std::sin(angle * i / 72));
    return points;
  };
  Chart::set(chart.line(arc(1, full_turn), Chart::muted, 1), {{"stroke-dasharray", "3 4"}});
  chart.line(arc(result.gain, frequency * real(positions.back())), blue, 2);
  for (Index token = 0; token < view.seq; ++token) {
    const auto [x, y] = inspect::pair_at(view, config, pair, token);
    chart.line({{0, 0}, {x, y}}, token == 0 ? orange : "#b9cfe9", token == 0 ? 2 : 1);
    chart.dot(x, y, token == 0 ? orange : blue, 4);
    if (step > 40 && token % 3 != 0) continue;  // Long numbers would collide.
    chart.text(chart.x.pixel(1.18 * x), chart.y.pixel(1.16 * y) + 4, std::format("{}", token * step), "middle");
  }
  const std::string notes[] = {
      "The point (1, 0), rotated to each position shown.",
      std::format("frequency: {:.4g} radians a position", frequency),
      wavelength ? std::format("wavelength: {:.4g} positions", *wavelength) : "it stands still",
      std::format("radius (the gain): {:.4g}", result.gain)};
  double down = Chart::top - 10;
  for (const std::string& note : notes) chart.text(chart.x.end + 24, down += 22, note);
  return chart;
}

Chart score_chart(const Config& config, const std::string& subject) {
  const double furthest = real(std::max<Index>(config.max_position - 1, 2));
  std::vector<Index> distances{0};
  for (int i = 0; i <= 400; ++i) {
    const Index distance = std::llround(std::pow(furthest, i / 400.0));
    if (distance > distances.back()) distances.push_back(distance);
  }
  double least = 0;
  const auto curve = [&](const Config& of) {
    const std::vector<double> rows =
        rotated(of, std::vector<double>(static_cast<std::size_t>(of.head_dim), 1), distances);
    const auto queries = heads_first(rows, 1, static_cast<Index>(distances.size()), of.head_dim);
    const inspect::Grid scores = inspect::scores(queries, heads_first(rows.data(), 1, 1, of.head_dim));
    Chart::Points points;
    for (Index i = 1; i < scores.rows; ++i) {
      points.emplace_back(real(distances[static_cast<std::size_t>(i)]), scores.at(i, 0) / scores.at(0, 0));
      least = std::min(least, points.back().second);
    }
    return points;
  };
  const Chart::Points before = curve(unscaled(config)), after = curve(config);
  Chart chart("Score against distance", subject + "; query and key are all ones",
              {"distance in positions", 1, furthest, true}, {"score, relative to distance 0", least - 0.05, 1.05});
  if (is_scaled(config)) {
    chart.line(before, orange, 1.5);
    chart.legend(orange, "before scaling");
    chart.legend(blue, "after scaling");
  }
  chart.line(after, blue, 1.5);
  return chart;
}

// One that takes a few dozen positions to go round, if there is one.
Index pair_worth_drawing(const Config& config) {
  const auto all = inspect::wavelengths(config);
  const auto slow = std::find_if(all.begin(), all.end(), [](const auto& length) { return length && *length > 20; });
  return slow == all.end() ? 0 : slow - all.begin();
}

}  // namespace

std::vector<std::filesystem::path> draw(const Model& model, const std::filesystem::path& folder,
                                        std::optional<Index> pair) {
  std::vector<std::pair<std::string, Chart>> charts;  // All are made first, so a refusal leaves no files.
  for (std::size_t i = 0; i < model.rotations.size(); ++i) {
    const Rotation& rotation = model.rotations[i];
    Config config = rotation.config;
    config.axes.spatial = false;  // The pictures move along all axes together, as text does.
    std::string subject = printable(model.name + (rotation.layer_type.empty() ? "" : ", " + rotation.layer_type));
    subject += ", base " + exact_digits(config.base);
    // The pairing changes only which elements the path's axes name.
    const bool assumed = config.kind == RopeKind::Unset;
    if (assumed) config.kind = RopeKind::Interleaved;
    const auto add = [&](const char* name, Chart chart) {
      charts.emplace_back(std::format("{}_{}.svg", name, i), std::move(chart));
    };
    add("wavelengths", wavelength_chart(config, subject));
    add("angles", angle_chart(config, subject));
    add("path",
        path_chart(config, subject + (assumed ? ", if interleaved" : ""), pair.value_or(pair_worth_drawing(config))));
    add("scores", score_chart(config, subject));
  }
  std::filesystem::create_directories(folder);
  std::vector<std::filesystem::path> files;
  for (const auto& [name, chart] : charts) chart.save(files.emplace_back(folder / name));
  return files;
}
