#include "sim/machine/reporting.h"

#include "sim/machine/text.h"

namespace sim {
namespace {

Reporting Parse(const std::string& text) {
  Reporting r;
  for (const std::string& word : Split(text, ",")) {
    if (word == "host-pids") r.host_pids = true;
    else if (word == "zero-memory") r.zero_memory = true;
    else if (word == "thread-ids") r.thread_ids = true;
    else if (word == "not-available") r.not_available = true;
    else if (word == "hidden") r.hidden = true;
    else if (word == "one-process") r.one_process = true;
    else if (word == "wide-entries") r.wide_entries = true;
    else if (word != "local") Fatal("GPUCI_SIM_PROCESSES: unknown behaviour \"" + word + "\"");
  }
  if (r.thread_ids) r.driver_version = "565.57.01", r.cuda_version = 12070;
  if (r.zero_memory) r.driver_version = "550.54.15", r.cuda_version = 12040;
  if (r.host_pids) r.driver_version = "535.104.05", r.cuda_version = 12020;
  if (r.wide_entries) r.driver_version = "535.86.10", r.cuda_version = 12020;
  return r;
}

}  // namespace

const Reporting& ProcessReporting() {
  static const Reporting reporting = Parse(Env("GPUCI_SIM_PROCESSES"));
  return reporting;
}

}  // namespace sim
