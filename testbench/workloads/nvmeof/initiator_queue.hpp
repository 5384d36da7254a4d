// The initiator's end of one queue, on either transport: it connects, sends commands and matches
// their responses.
#pragma once

#include <functional>
#include <optional>

#include "testbench/workloads/nvmeof/station.hpp"

namespace nim::workloads::nvmeof {

class InitiatorQueue : boost::noncopyable {
 public:
  /// `data` is what came back, unless it was `expected`.
  using Done = std::function<void(host::Thread&, const Response&, const sim::Payload& data)>;

  struct Request {
    Command command;  ///< Its ID and SGL are filled in.
    sim::Payload outgoing;
    Bytes incoming;
    std::optional<sim::Content> expected;
    Done done;
  };

  virtual ~InitiatorQueue() = default;

  /// The transport's connection, and then the Connect command, whose response `done` gets.
  virtual void connect(ControllerId controller, Time at, Done done) = 0;
  /// On its worker. The queue must have room.
  virtual void submit(host::Thread& thread, Request request) = 0;

  /// What has gone wrong with it, for the end of a phrase. Empty if nothing has.
  [[nodiscard]] virtual std::string_view trouble() const = 0;
};

}  // namespace nim::workloads::nvmeof
