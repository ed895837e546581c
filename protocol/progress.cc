#include "protocol/progress.h"

#include <cmath>
#include <cstdlib>

#include "protocol/json_fields.h"

namespace tender::protocol {

template <class V>
void Fields(V& v, PhaseSeconds& s) {
  v("data", s.data);
  v("forward", s.forward);
  v("backward", s.backward);
  v("sync", s.sync);
  v("optimizer", s.optimizer);
}

template <class V>
void Fields(V& v, FatalError& e) {
  v("reason", e.reason);
  v("message", e.message);
}

// `loss` is handled apart, because JSON has no number for NaN.
template <class V>
void Fields(V& v, ProgressLine& p) {
  v("step", p.step);
  v("totalSteps", p.total_steps);
  v("samples", p.samples);
  v("seconds", p.seconds);
  v("checkpoint", p.checkpoint);
  v("resumedFrom", p.resumed_from);
  v("skippedCheckpoint", p.skipped_checkpoint);
  v("fatal", p.fatal);
  v("rank", p.rank);
}

namespace {

size_t NonFiniteLength(std::string_view rest) {
  for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
    if (rest.starts_with(word)) return word.size();
  }
  return 0;
}

std::string QuoteNonFinite(std::string_view text) {
  std::string quoted;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (const size_t length = in_string ? 0 : NonFiniteLength(text.substr(i))) {
      quoted.append("\"").append(text.substr(i, length)).append("\"");
      i += length - 1;
      continue;
    }
    quoted += text[i];
    if (text[i] == '"') in_string = !in_string;
    if (in_string && text[i] == '\\' && i + 1 < text.size()) quoted += text[++i];
  }
  return quoted;
}

double ReadLoss(const Json& loss) {
  if (loss.is_number()) return loss.get<double>();
  const std::string text = loss.is_string() ? loss.get<std::string>() : "";
  char* end = nullptr;
  const double value = std::strtod(text.c_str(), &end);
  if (text.empty() || *end != '\0') throw FormatError("loss must be a number");
  return value;
}

}  // namespace

std::string Encode(const ProgressLine& line) {
  Json json = WriteJson(line);
  if (line.loss)
    json["loss"] = std::isfinite(*line.loss) ? Json(*line.loss) : Json(std::to_string(*line.loss));
  return Dump(json);
}

ProgressLine ParseProgressLine(std::string_view text) {
  const Json json = ParseJson(QuoteNonFinite(text));
  ProgressLine line;
  ReadJson(json, line, "");
  if (const auto loss = json.find("loss"); loss != json.end() && !loss->is_null())
    line.loss = ReadLoss(*loss);
  return line;
}

}  // namespace tender::protocol
