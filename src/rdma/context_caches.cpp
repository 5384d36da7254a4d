#include "nim/rdma/context_caches.hpp"

#include <algorithm>
#include <string>

#include "nim/sim/context_layout.hpp"

namespace nim::rdma {
namespace {

/// One kind's table in the backing store, which has room for all that 24 bits can number.
/// Larger contexts run on into the next table, which is harmless: they have times, and no bytes.
struct Table {
  std::string_view name;
  std::string_view in_words;
  Address base;
  Bytes entry;

  [[nodiscard]] Address address_of(std::uint64_t line) const { return base + (entry * line); }
};

constexpr std::array<Table, 3> tables{{
    {"qp_cache", "QP context cache (nim.rdma.qp_cache", Address{}, qp_context_size},
    {"region_cache", "memory region cache (nim.rdma.region_cache", Address{} + 4_GiB,
     region_entry_size},
    {"translation_cache", "translation cache (nim.rdma.translation_cache, a flow's page_size",
     Address{} + 5_GiB, translation_line},
}};

using Entries = std::array<std::uint32_t, 3>;

Entries entries_of(const Config& config) {
  return {config.qp_cache, config.region_cache, config.translation_cache};
}

std::array<Cache, 3> make_caches(const Config& config, const Entries& entries, std::uint64_t seed,
                                 const std::string& owner) {
  const PolicyMaker maker =
      config.own_policy ? config.own_policy : built_in_policy(config.cache_policy);
  // A part with no entries is never used.
  const auto make = [&](std::size_t kind) {
    return Cache(std::max(entries.at(kind), 1U), config.cache_ways,
                 maker(seed, owner + "." + std::string(tables.at(kind).name)));
  };
  return {make(0), make(1), make(2)};
}

}  // namespace

ContextCaches::ContextCaches(const Config& config, std::uint64_t seed, std::string_view owner,
                             const Functions& functions, Bytes qp_context)
    : caches_(make_caches(config, entries_of(config), seed, std::string(owner))),
      most_outstanding_(config.misses),
      qp_entry_(stored_size_of(qp_context)) {
  for (const FunctionId id : functions.ids()) {
    const Function& function = functions.at(id);
    Tenant tenant{.group = function.group(), .entries = entries_of(config)};
    for (std::uint32_t& entries : tenant.entries) {
      entries = functions.entries_of(id, entries, config.cache_ways);
    }
    if (function.cache_percent || parts_.empty()) {
      tenant.part = parts_.size();
      const std::string suffix = parts_.empty() ? "" : "." + function.name;
      parts_.push_back(make_caches(config, tenant.entries, seed, std::string(owner) + suffix));
    }
    tenants_.push_back(std::move(tenant));
  }
}

bool ContextCaches::has_room_for(FunctionId function) const {
  return tenants_.empty() || std::ranges::min(tenants_.at(function.value).entries) > 0;
}

void ContextCaches::warm(ContextKind kind, LineRange lines, FunctionId function) {
  Caches& caches = tenants_.empty() ? caches_ : parts_[tenants_.at(function.value).part];
  caches.at(static_cast<std::size_t>(kind)).warm(lines.first, lines.count);
}

FillCount ContextCaches::look_up(ContextKind kind, std::uint64_t line, bool changes, Cycles at) {
  const auto index = static_cast<std::size_t>(kind);
  Tenant* const tenant = tenants_.empty() ? nullptr : &tenants_[user_.value];
  Cache& part = tenant == nullptr ? caches_[index] : parts_[tenant->part][index];
  const Cache::Outcome outcome = part.access(line, changes, issued_ + wanted_.size() + 1);
  if (tenant != nullptr) [[unlikely]] {
    ++(outcome.hit ? tenant->hits : tenant->misses)[index];
  }
  if (!outcome.hit) {
    Table table = tables.at(index);
    table.entry = kind == ContextKind::qp ? qp_entry_ : table.entry;
    Fill fill{at, table.address_of(line), table.entry};
    if (outcome.write_back) {
      fill.write_back = table.address_of(*outcome.write_back);
    }
    wanted_.push(fill);
  }
  return outcome.here_after;
}

ContextCaches::Fill ContextCaches::issue(Cycles now) {
  ++issued_;
  note_outstanding(now);
  return wanted_.pop();
}

void ContextCaches::on_filled(Cycles now) {
  ++filled_;
  note_outstanding(now);
}

void ContextCaches::note_outstanding(Cycles now) {
  missing_.set(issued_ > filled_, now);
  at_limit_.set(issued_ - filled_ == most_outstanding_, now);
}

std::uint64_t ContextCaches::total(std::size_t kind, std::uint64_t (Cache::*count)() const) const {
  std::uint64_t sum = (caches_.at(kind).*count)();
  for (const Caches& part : parts_) {
    sum += (part.at(kind).*count)();
  }
  return sum;
}

std::string_view ContextCaches::most_missed() const {
  std::size_t worst = 0;
  for (std::size_t kind = 1; kind < tables.size(); ++kind) {
    worst = total(kind, &Cache::misses) > total(worst, &Cache::misses) ? kind : worst;
  }
  return tables.at(worst).in_words;
}

void ContextCaches::report(sim::Statistics& out) const {
  for (std::size_t kind = 0; kind < tables.size(); ++kind) {
    const std::string name(tables.at(kind).name);
    out.count(name + "_hits", total(kind, &Cache::hits));
    out.count(name + "_misses", total(kind, &Cache::misses));
    out.count(name + "_write_backs", total(kind, &Cache::write_backs));
    for (const Tenant& tenant : tenants_) {
      sim::Statistics& group = out.group(tenant.group);
      group.count(name + "_entries", tenant.entries.at(kind));
      group.count(name + "_hits", tenant.hits.at(kind));
      group.count(name + "_misses", tenant.misses.at(kind));
    }
  }
}

}  // namespace nim::rdma
