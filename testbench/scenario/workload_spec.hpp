// One `[[flow]]` or `[[workload]]`: its keys, and what it asks of the rest of the scenario. See
// docs/develop/adding-a-workload.md.
#pragma once

#include <any>
#include <concepts>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "nim/sim/control.hpp"
#include "nim/sim/parameters.hpp"

namespace nim::scenario {

class Resources;
struct Scenario;
struct Site;

using Warnings = std::vector<std::string>;

/// A key that the other values leave without effect.
struct IdleKey {
  std::string_view key;
  std::string_view reason;
};

/// The tester sends plain frames.
enum class Carrier : std::uint8_t { rdma, tcp, tester };

/// Where a flow or a workload sends requests, for the checks that need to know no more.
struct Traffic {
  IndexRange from;
  std::uint32_t to = 0;
  Lane lane;
  bool reads = false;     ///< The data goes against the requests.
  std::uint32_t qps = 0;  ///< Of each sender, where one key gives that.
  // The scenario fills these in.
  Carrier carrier{};
  std::string owner;  ///< For messages, such as "flow bw".

  /// The nodes that its data reaches.
  [[nodiscard]] IndexRange lands_at() const { return reads ? from : IndexRange{to, to}; }
};

/// What a workload takes of one node.
struct Need {
  std::uint32_t node = 0;
  std::uint32_t qps = 0;  ///< With numbers in a row.
  std::uint64_t regions = 0;
  std::uint64_t pages = 0;
  Bytes largest_frame;  ///< With its FCS.
};

struct WorkloadFile {
  std::filesystem::path path;
  std::uint64_t digest = 0;                        ///< Of its values, however they were written.
  std::optional<std::filesystem::path> side_path;  ///< Of `side_file_key`. It counts in the digest.
};

class WorkloadSpec {
 public:
  std::string name;
  std::string kind;  ///< A flow has none.
  std::optional<WorkloadFile> file;
  FunctionId function;
  std::vector<std::string> function_names;  ///< By id. With none, it has no key `function`.

  virtual ~WorkloadSpec() = default;

  [[nodiscard]] bool is_flow() const { return kind.empty(); }
  [[nodiscard]] std::string table() const { return is_flow() ? "flow" : "workload"; }
  /// Such as "flow a" in a message, and "flow.a." before a key.
  [[nodiscard]] std::string title() const { return table() + " " + name; }
  [[nodiscard]] std::string key_prefix() const { return table() + "." + name + "."; }

  virtual void declare(Parameters p) = 0;
  void declare_function(Parameters p);
  /// The key that names its file, if it reads one. That key and `digest` are no parameters.
  [[nodiscard]] virtual std::string_view file_key() const { return {}; }
  /// Likewise, that of a second file which may go with the first.
  [[nodiscard]] virtual std::string_view side_file_key() const { return {}; }
  /// Once its parameters and the hardware's are set: reads its file, and settles what keys imply.
  virtual void complete(Scenario& /*scenario*/, const Site& /*site*/) {}
  /// Refuses values that are wrong together. What follows is asked only of a spec that has passed.
  virtual void check(const Scenario& /*scenario*/, const Site& /*site*/) const {}

  [[nodiscard]] virtual Carrier carrier() const { return Carrier::rdma; }
  [[nodiscard]] virtual std::vector<Traffic> traffic(const Scenario& scenario) const = 0;
  [[nodiscard]] virtual std::vector<Need> needs(const Scenario& /*scenario*/) const { return {}; }
  /// Takes its `needs` from what earlier workloads have left, and refuses what does not fit.
  virtual void reserve(Resources& resources, const Site& site) const;

  [[nodiscard]] virtual std::vector<IdleKey> idle_keys() const { return {}; }
  [[nodiscard]] virtual bool uses_connection_managers() const { return false; }
  /// Of input that runs, but may not be what was meant. An override calls this one too.
  virtual void warn(const Scenario& scenario, Warnings& warnings) const {
    warn_of_lost_priority(scenario, Ends::responders, warnings);
  }

 protected:
  enum class Ends : std::uint8_t { responders, both };

  /// For frames without a VLAN tag, at nodes that trust only the tag.
  void warn_of_lost_priority(const Scenario& scenario, Ends ends, Warnings& warnings) const;
};

/// Holds a spec of any kind by value, so that a copy of a scenario shares no key with the original.
class AnySpec {
 public:
  template <std::derived_from<WorkloadSpec> Spec>
  explicit AnySpec(Spec spec)
      : held_(std::move(spec)),
        open_([](std::any& held) -> WorkloadSpec& { return std::any_cast<Spec&>(held); }),
        defaults_([] { return AnySpec(Spec{}); }) {}

  [[nodiscard]] WorkloadSpec& operator*() { return open_(held_); }
  [[nodiscard]] const WorkloadSpec& operator*() const { return open_(held_); }
  [[nodiscard]] WorkloadSpec* operator->() { return &**this; }
  [[nodiscard]] const WorkloadSpec* operator->() const { return &**this; }

  void declare(Parameters p) {
    open_(held_).declare(p);
    open_(held_).declare_function(p);
  }
  /// One of the same type, with no key set.
  [[nodiscard]] AnySpec defaults() const { return defaults_(); }

 private:
  mutable std::any held_;
  WorkloadSpec& (*open_)(std::any&);
  AnySpec (*defaults_)();
};

}  // namespace nim::scenario
