// Carries the Redfish service over HTTP or HTTPS, on one thread. Beast is slow to compile, so no
// other file includes it.

// Handlers run on one thread and need no fences, which GCC refuses under ThreadSanitizer.
#define BOOST_ASIO_DISABLE_FENCED_BLOCK

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
// Asio 1.74 needs this and does not include it.
#include <utility>

#include <boost/asio/ssl/context.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/stream_traits.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

#include "testbench/tools/telemetry/listener.hpp"
#include "testbench/tools/telemetry/redfish/service.hpp"

namespace nim::telemetry {
namespace redfish {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using Error = boost::system::error_code;
using Socket = Listener::Socket;
using TlsStream = asio::ssl::stream<Socket>;
using HttpRequest = http::request<http::string_body>;
using HttpResponse = http::response<http::string_body>;

constexpr std::size_t most_header_bytes = 8192;
constexpr std::size_t most_body_bytes = 16384;
/// For each of a handshake, a request, a response and the close.
constexpr std::chrono::seconds io_timeout{5};

/// What all connections share. Only the server's thread touches it.
struct SharedState {
  const SnapshotStore& store;
  Guard guard;
  std::optional<asio::ssl::context> tls;
  Sessions sessions;
};

/// A list may be spread over several lines of the header.
std::string list_in(const HttpRequest& request, http::field name) {
  std::string list;
  for (auto [line, end] = request.equal_range(name); line != end; ++line) {
    list += (list.empty() ? "" : ",") + std::string(line->value());
  }
  return list;
}

Reply reply_to(const HttpRequest& request, SharedState& shared) {
  try {
    return answer({.method = std::string(request.method_string()),
                   .target = std::string(request.target()),
                   .host = std::string(request[http::field::host]),
                   .authorization = std::string(request[http::field::authorization]),
                   .auth_token = std::string(request["X-Auth-Token"]),
                   .odata_version = std::string(request["OData-Version"]),
                   .accept = list_in(request, http::field::accept),
                   .body = request.body(),
                   .time = std::chrono::steady_clock::now()},
                  *shared.store.latest(), shared.guard, shared.sessions);
  } catch (const std::exception& failure) {
    return refusal(Status::internal_error, failure.what());
  }
}

Reply reply_to_unreadable(const Error& error) {
  if (error == http::error::header_limit) {
    return refusal(Status::header_too_large,
                   "The header may have " + std::to_string(most_header_bytes) + " bytes.");
  }
  if (error == http::error::body_limit || error == http::error::buffer_overflow) {
    return refusal(Status::body_too_large,
                   "The body may have " + std::to_string(most_body_bytes) + " bytes.");
  }
  return refusal(Status::bad_request, "The request is not valid HTTP: " + error.message() + ".");
}

HttpResponse response_of(Reply reply) {
  HttpResponse response;
  response.result(static_cast<unsigned>(reply.status));
  response.set(http::field::cache_control, "no-store");
  response.set("OData-Version", "4.0");
  if (!reply.allow.empty()) {
    response.set(http::field::allow, reply.allow);
  }
  if (!reply.document.schema.empty()) {
    response.set(http::field::link, "<" + reply.document.schema + ">; rel=describedby");
  }
  if (reply.status == Status::created) {
    response.set(http::field::location, reply.location);
    response.set("X-Auth-Token", reply.auth_token);
  }
  if (reply.status == Status::unauthorized) {
    response.set(http::field::www_authenticate, R"(Basic realm="nimsim")");
  }
  if (reply.status != Status::no_content) {
    response.set(http::field::content_type,
                 std::string(reply.document.media_type) + "; charset=utf-8");
    response.body() = std::move(reply.document.text);
    response.prepare_payload();
  }
  return response;
}

/// It lives for as long as a read or a write of its own is pending.
template <class Stream>
class Connection : public std::enable_shared_from_this<Connection<Stream>> {
 public:
  template <class... TlsContext>
  Connection(SharedState& shared, Listener::Ticket ticket, Socket socket, TlsContext&... tls)
      : shared_(shared),
        ticket_(std::move(ticket)),
        stream_(std::move(socket), tls...),
        timer_(stream_.get_executor()) {}

  void start() {
    if constexpr (is_tls) {
      set_deadline(Then::close);
      stream_.async_handshake(TlsStream::server, [self = hold()](const Error& error) {
        if (!error) {
          self->await_request();
        }
      });
    } else {
      await_request();
    }
  }

 private:
  static constexpr bool is_tls = std::is_same_v<Stream, TlsStream>;
  enum class Then : std::uint8_t { close, stop_reading };

  [[nodiscard]] std::shared_ptr<Connection> hold() { return this->shared_from_this(); }
  [[nodiscard]] Socket& socket() { return boost::beast::get_lowest_layer(stream_); }

  void set_deadline(Then then) {
    timer_.expires_after(io_timeout);
    timer_.async_wait([weak = this->weak_from_this(), then](const Error& error) {
      // A wait that had just ended cannot be cancelled, so the deadline may have moved since.
      const auto self = weak.lock();
      if (!error && self && self->timer_.expiry() <= std::chrono::steady_clock::now()) {
        self->on_deadline(then);
      }
    });
  }

  void on_deadline(Then then) {
    Error ignored;
    if (then == Then::close) {
      std::ignore = socket().close(ignored);
      return;
    }
    is_late_ = true;
    std::ignore = socket().cancel(ignored);
    set_deadline(Then::close);  // A read that was between two system calls misses the cancel.
  }

  void await_request() {
    parser_ = std::make_unique<http::request_parser<http::string_body>>();
    parser_->header_limit(most_header_bytes);
    parser_->body_limit(most_body_bytes);
    header_bytes_ = 0;
    set_deadline(Then::stop_reading);
    read();
  }

  // Piece by piece, since Beast 1.74 forgets a broken body limit when it parses eagerly.
  void read() {
    const bool is_header = !parser_->is_header_done();
    http::async_read_some(stream_, buffer_, *parser_,
                          [self = hold(), is_header](const Error& error, std::size_t bytes) {
                            self->header_bytes_ += is_header ? bytes : 0;
                            self->on_read(error);
                          });
  }

  void on_read(Error error) {
    if (header_bytes_ > most_header_bytes) {
      error = http::error::header_limit;  // The parser's own limit starts again with each piece.
    }
    if (!parser_->got_some()) {
      return;  // The client has left, or has had nothing more to ask.
    }
    if (is_late_) {
      refuse(refusal(Status::request_timeout,
                     "A request must arrive within " + std::to_string(io_timeout.count()) + " s."));
    } else if (error) {
      refuse(reply_to_unreadable(error));
    } else if (parser_->is_done()) {
      respond(parser_->get());
    } else {
      read();
    }
  }

  void respond(const HttpRequest& request) {
    response_ = response_of(reply_to(request, shared_));
    response_.version(request.version());
    response_.keep_alive(request.keep_alive());
    if (request.method() == http::verb::head) {
      response_.body().clear();
    }
    write();
  }

  void refuse(Reply reply) {
    response_ = response_of(std::move(reply));
    response_.keep_alive(false);
    write();
  }

  void write() {
    set_deadline(Then::close);
    http::async_write(stream_, response_, [self = hold()](const Error& error, std::size_t) {
      if (error) {
        return;
      }
      if (self->response_.keep_alive()) {
        self->await_request();
      } else {
        self->finish();
      }
    });
  }

  void finish() {
    set_deadline(Then::close);
    if constexpr (is_tls) {
      stream_.async_shutdown([self = hold()](const Error&) { self->stop_sending(); });
    } else {
      stop_sending();
    }
  }

  void stop_sending() {
    Error ignored;
    std::ignore = socket().shutdown(Socket::shutdown_send, ignored);
    discard_input();
  }

  // To close with input unread would reset the connection, and the client might lose the response.
  void discard_input() {
    socket().async_read_some(asio::buffer(discarded_),
                             [self = hold()](const Error& error, std::size_t) {
                               if (!error) {
                                 self->discard_input();
                               }
                             });
  }

  SharedState& shared_;
  Listener::Ticket ticket_;
  Stream stream_;
  asio::steady_timer timer_;
  boost::beast::flat_buffer buffer_{most_header_bytes + most_body_bytes};
  std::unique_ptr<http::request_parser<http::string_body>> parser_;
  std::size_t header_bytes_ = 0;
  bool is_late_ = false;
  HttpResponse response_;
  std::array<char, 4096> discarded_{};
};

std::optional<asio::ssl::context> context_of(const std::optional<Tls>& tls) {
  if (!tls) {
    return std::nullopt;
  }
  using Context = asio::ssl::context;
  Context context(Context::tls_server);
  context.set_options(Context::no_sslv3 | Context::no_tlsv1 | Context::no_tlsv1_1);
  context.use_certificate_chain(asio::buffer(tls->certificate_chain));
  context.use_private_key(asio::buffer(tls->private_key), Context::pem);
  return context;
}

void serve_connection(SharedState& shared, Socket socket, Listener::Ticket ticket) {
  if (shared.tls) {
    std::make_shared<Connection<TlsStream>>(shared, std::move(ticket), std::move(socket),
                                            *shared.tls)
        ->start();
  } else {
    std::make_shared<Connection<Socket>>(shared, std::move(ticket), std::move(socket))->start();
  }
}

}  // namespace
}  // namespace redfish

std::unique_ptr<Server> serve_redfish(const SnapshotStore& store, const Endpoint& endpoint,
                                      const Guard& guard) {
  std::shared_ptr<redfish::SharedState> shared;
  try {
    shared = std::make_shared<redfish::SharedState>(
        redfish::SharedState{store, guard, redfish::context_of(guard.tls)});
  } catch (const boost::system::system_error& failure) {
    throw InputError("Redfish cannot listen on " + endpoint.text() + ": " + failure.what());
  }
  return std::make_unique<Listener>(
      "Redfish", endpoint, [shared](Listener::Socket socket, Listener::Ticket ticket) {
        redfish::serve_connection(*shared, std::move(socket), std::move(ticket));
      });
}

}  // namespace nim::telemetry
