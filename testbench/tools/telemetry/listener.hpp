// Accepts TCP connections, and runs their handlers on one thread of its own. Asio is slow to
// compile, so only the servers' sources include this.
#pragma once

#include <chrono>
#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <tuple>
// Asio 1.74 needs this and does not include it.
#include <utility>

#include <spdlog/spdlog.h>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>

#include "nim/sim/input_error.hpp"
#include "testbench/tools/telemetry/server.hpp"

namespace nim::telemetry {

class Listener final : public Server {
 public:
  using Socket = boost::asio::ip::tcp::socket;
  /// A connection counts as open for as long as it holds this.
  using Ticket = std::shared_ptr<const void>;
  using Serve = std::function<void(Socket, Ticket)>;

  /// `serve` outlives every connection. Throws an `InputError` if it cannot listen.
  Listener(std::string protocol, const Endpoint& endpoint, Serve serve)
      : protocol_(std::move(protocol)), serve_(std::move(serve)), endpoint_(endpoint) {
    try {
      acceptor_ = {io_, {boost::asio::ip::make_address(endpoint.address), endpoint.port}};
    } catch (const boost::system::system_error& failure) {
      throw InputError(protocol_ + " cannot listen on " + endpoint.text() + ": " + failure.what());
    }
    endpoint_.port = acceptor_.local_endpoint().port();
    accept();
    thread_ = std::thread([this] { run(); });
  }
  ~Listener() override {
    io_.stop();
    thread_.join();
  }

  [[nodiscard]] Endpoint endpoint() const override { return endpoint_; }

 private:
  using Error = boost::system::error_code;

  static constexpr long most_connections = 256;
  static constexpr std::chrono::milliseconds accept_retry{20};

  [[nodiscard]] long connections() const { return ticket_.use_count() - 1; }

  void run() {
    while (!io_.stopped()) {
      try {
        io_.run();
      } catch (const std::exception& failure) {
        spdlog::warn("{} dropped a connection: {}", protocol_, failure.what());
      }
    }
  }

  void accept() {
    acceptor_.async_accept([this](const Error& error, Socket socket) {
      if (error) {
        accept_later();  // It may be out of file descriptors.
        return;
      }
      // First, so that a connection that throws is not the last.
      if (connections() + 1 < most_connections) {
        accept();
      } else {
        accept_later();
      }
      Error ignored;
      std::ignore = socket.set_option(boost::asio::ip::tcp::no_delay(true), ignored);
      serve_(std::move(socket), ticket_);
    });
  }

  /// Meanwhile, new clients wait in the kernel's backlog.
  void accept_later() {
    retry_.expires_after(accept_retry);
    retry_.async_wait([this](const Error&) {
      if (connections() < most_connections) {
        accept();
      } else {
        accept_later();
      }
    });
  }

  std::string protocol_;
  Serve serve_;  ///< Before `io_`, which takes the open connections with it.
  Ticket ticket_ = std::make_shared<char>();
  Endpoint endpoint_;
  boost::asio::io_context io_;
  boost::asio::ip::tcp::acceptor acceptor_{io_};
  boost::asio::steady_timer retry_{io_};
  std::thread thread_;
};

}  // namespace nim::telemetry
