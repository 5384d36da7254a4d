#include "testbench/workloads/nvmeof/capsules.hpp"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <string>
#include <string_view>

#include <fmt/core.h>

#include "testbench/workloads/nvmeof/field.hpp"

namespace nim::workloads::nvmeof {
namespace {

void for_each_field(Command& command, const auto& visit) {
  std::uint8_t flags = 0x40;  // It uses an SGL.
  visit(Field{0, 1}, command.opcode);
  visit(Field{1, 1}, flags);
  visit(Field{2, 2}, command.id.value);
  visit(Field{4, 4}, command.dword1);
  visit(Field{24, 8}, command.data.address.value);
  visit(Field{32, 3},
        command.data.size.value);  // In a capsule it has 4 B, but never needs the last.
  visit(Field{35, 4}, command.data.key.value);
  visit(Field{39, 1}, command.sgl_type);
  visit(Field{40, 4}, command.dword10);
  visit(Field{44, 4}, command.dword11);
  visit(Field{48, 4}, command.dword12);
}

void for_each_field(Response& response, const auto& visit) {
  visit(Field{0, 8}, response.result);
  visit(Field{8, 2}, response.queue_head);
  visit(Field{10, 2}, response.queue.value);
  visit(Field{12, 2}, response.command.value);
  visit(Field{14, 2}, response.status);
}

sim::Payload encoded(auto entry, Bytes size) {
  sim::Payload capsule = sim::Payload::zeros(size);
  for_each_field(entry, [bytes = capsule.writable()](Field field, auto value) {
    field.put(bytes, static_cast<std::uint64_t>(value));
  });
  return capsule;
}

template <class Entry>
Entry decoded(const sim::Payload& capsule) {
  Entry entry;
  for_each_field(entry, [bytes = capsule.bytes()]<class Number>(Field field, Number& value) {
    value = field.get<Number>(bytes);
  });
  return entry;
}

namespace cm {
constexpr std::size_t size = 32;
constexpr Field queue{2, 2};
constexpr Field receive_entries{4, 2};
constexpr Field last_send_entry{6, 2};
constexpr Field controller{8, 2};
constexpr Field granted_entries{2, 2};  // In the reply.
}  // namespace cm

namespace connect {
constexpr Field host{0, 8};
constexpr Field controller{16, 2};
constexpr std::size_t subsystem_name = 256;
constexpr std::size_t host_name = 512;
}  // namespace connect

namespace identity {
constexpr std::size_t serial_model_and_firmware = 4;
constexpr Field log2_transfer_pages{77, 1};
constexpr Field controller{78, 2};
constexpr Field version{80, 4};
constexpr Field log2_entry_sizes{512, 2};
constexpr Field most_commands{514, 2};
constexpr Field namespaces{516, 4};
constexpr Field sgl_support{536, 4};
constexpr std::size_t subsystem_name = 768;
constexpr Field command_capsule{1792, 4};
constexpr Field response_capsule{1796, 4};
constexpr Field most_descriptors{1803, 1};

constexpr Field sectors{0, 8};
constexpr Field capacity{8, 8};
constexpr Field log2_sector_size{130, 1};
}  // namespace identity

constexpr std::uint32_t the_namespace = 1;

void put_text(std::span<std::uint8_t> bytes, std::size_t offset, std::string_view text) {
  std::ranges::copy(text, bytes.subspan(offset).begin());
}

std::string qualified_name(std::string_view role, std::uint32_t node) {
  return fmt::format("nqn.2026-01.org.example:{}{}", role, node);
}

Command fabrics(FabricsType type) {
  return {.opcode = Opcode::fabrics, .dword1 = static_cast<std::uint32_t>(type)};
}

}  // namespace

Command Command::connect(QueueId queue, std::uint32_t entries) {
  Command command = fabrics(FabricsType::connect);
  command.dword10 = std::uint32_t{queue.value} << 16U;
  command.dword11 = entries - 1;
  return command;
}

Command Command::get(Property property) {
  Command command = fabrics(FabricsType::property_get);
  command.dword10 = property == Property::capabilities ? 1U : 0U;  // It has 8 B, and not 4.
  command.dword11 = static_cast<std::uint32_t>(property);
  return command;
}

Command Command::enable() {
  Command command = fabrics(FabricsType::property_set);
  command.dword11 = static_cast<std::uint32_t>(Property::configuration);
  command.dword12 = 0x0046'0001;  // Entries of 16 B and 64 B, and the enable bit.
  return command;
}

Command Command::identify(Subject subject) {
  return {.opcode = Opcode::identify,
          .dword1 = subject == Subject::name_space ? the_namespace : 0U,
          .dword10 = static_cast<std::uint32_t>(subject)};
}

Command Command::ask_for_queues(std::uint32_t queues) {
  constexpr std::uint32_t number_of_queues = 7;
  return {.opcode = Opcode::set_features,
          .dword10 = number_of_queues,
          .dword11 = ((queues - 1) << 16U) | (queues - 1)};
}

Command Command::io(Opcode opcode, Bytes offset, Bytes size) {
  const std::uint64_t sector = offset / sector_size;
  return {.opcode = opcode,
          .dword1 = the_namespace,
          .dword10 = static_cast<std::uint32_t>(sector),
          .dword11 = static_cast<std::uint32_t>(sector >> 32U),
          .dword12 = static_cast<std::uint32_t>((size / sector_size) - 1)};
}

sim::Payload Command::encode() const { return encoded(*this, command_size); }

Command Command::decode(const sim::Payload& capsule) { return decoded<Command>(capsule); }

sim::Payload Response::encode() const { return encoded(*this, response_size); }

Response Response::decode(const sim::Payload& capsule) { return decoded<Response>(capsule); }

std::vector<std::uint8_t> QueueRequest::encode() const {
  std::vector<std::uint8_t> bytes(cm::size);
  cm::queue.put(bytes, queue.value);
  cm::receive_entries.put(bytes, entries);
  cm::last_send_entry.put(bytes, entries - 1);
  cm::controller.put(bytes, controller.value);
  return bytes;
}

QueueRequest QueueRequest::decode(std::span<const std::uint8_t> private_data) {
  return {.queue = {cm::queue.get<std::uint16_t>(private_data)},
          .entries = cm::last_send_entry.get<std::uint32_t>(private_data) + 1,
          .controller = {cm::controller.get<std::uint16_t>(private_data)}};
}

std::vector<std::uint8_t> queue_reply(std::uint32_t entries) {
  std::vector<std::uint8_t> bytes(cm::size);
  cm::granted_entries.put(bytes, entries);
  return bytes;
}

sim::Payload connect_data(std::uint32_t initiator, std::uint32_t target, ControllerId controller) {
  sim::Payload data = sim::Payload::zeros(connect_data_size);
  const std::span bytes = data.writable();
  connect::host.put(bytes, std::uint64_t{initiator} + 1);
  connect::controller.put(bytes, controller.value);
  put_text(bytes, connect::subsystem_name, qualified_name("target", target));
  put_text(bytes, connect::host_name, qualified_name("initiator", initiator));
  return data;
}

std::uint64_t capabilities(std::uint32_t entries) {
  constexpr std::uint64_t nvm_command_set = std::uint64_t{1} << 37U;
  constexpr std::uint64_t ready_in_half_a_second = std::uint64_t{1} << 24U;
  return nvm_command_set | ready_in_half_a_second | (entries - 1);
}

sim::Payload controller_data(std::uint32_t target, ControllerId controller, std::uint32_t entries,
                             Bytes in_capsule_size) {
  constexpr std::uint32_t version_1_3 = 0x0001'0300;
  constexpr std::uint32_t keyed_sgls_and_offsets = 0x0010'0005;
  sim::Payload data = sim::Payload::zeros(identify_size);
  const std::span bytes = data.writable();
  put_text(bytes, identity::serial_model_and_firmware,
           fmt::format("{:<20}{:<40}{:<8}", target, "nimsim", 1));
  identity::log2_transfer_pages.put(
      bytes, static_cast<std::uint64_t>(std::countr_zero(largest_transfer / 4_KiB)));
  identity::controller.put(bytes, controller.value);
  identity::version.put(bytes, version_1_3);
  identity::log2_entry_sizes.put(bytes, 0x4466);
  identity::most_commands.put(bytes, entries);
  identity::namespaces.put(bytes, 1);
  identity::sgl_support.put(bytes, keyed_sgls_and_offsets);
  put_text(bytes, identity::subsystem_name, qualified_name("target", target));
  identity::command_capsule.put(bytes, (command_size + in_capsule_size) / capsule_unit);
  identity::response_capsule.put(bytes, response_size / capsule_unit);
  identity::most_descriptors.put(bytes, 1);
  return data;
}

Bytes in_capsule_size_in(const sim::Payload& controller_data) {
  const auto units = identity::command_capsule.get<std::uint64_t>(controller_data.bytes());
  return excess(capsule_unit * units, command_size);
}

sim::Payload namespace_data() {
  sim::Payload data = sim::Payload::zeros(identify_size);
  const std::span bytes = data.writable();
  identity::sectors.put(bytes, namespace_size / sector_size);
  identity::capacity.put(bytes, namespace_size / sector_size);
  identity::log2_sector_size.put(bytes,
                                 static_cast<std::uint64_t>(std::countr_zero(sector_size.value)));
  return data;
}

}  // namespace nim::workloads::nvmeof
