// Reads the architecture tables of the conformance data.
#pragma once

#include <fstream>
#include <map>
#include <sstream>
#include <string>
#include <vector>

inline std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

inline std::vector<std::map<std::string, std::string>> read_table(const std::string& name) {
  std::ifstream file(ROPEKIT_CONFORMANCE_DIR "/" + name);
  std::string line;
  std::getline(file, line);  // The peer's version.
  std::getline(file, line);
  const std::vector<std::string> columns = split(line, '\t');
  std::vector<std::map<std::string, std::string>> rows;
  while (std::getline(file, line)) {
    const std::vector<std::string> cells = split(line, '\t');
    rows.emplace_back();
    for (std::size_t i = 0; i < columns.size(); ++i) rows.back()[columns[i]] = cells.at(i);
  }
  return rows;
}
