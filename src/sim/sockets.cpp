// Every protocol of the module, compiled once.
#include "nim/sim/sockets.hpp"

#include "nim/sim/control.hpp"
#include "nim/sim/messages.hpp"
#include "nim/sim/pcie.hpp"

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type
#define NIM_PROTOCOL(Message)     \
  template class Output<Message>; \
  template class Input<Message>
// NOLINTEND(bugprone-macro-parentheses)

namespace nim::sim {

NIM_PROTOCOL(FrameTransfer);
NIM_PROTOCOL(PacketTransfer);
NIM_PROTOCOL(FifoPressure);
NIM_PROTOCOL(PauseWanted);
NIM_PROTOCOL(PauseReceived);
NIM_PROTOCOL(ReorderOrder);
NIM_PROTOCOL(Released);
NIM_PROTOCOL(GapOverdue);
NIM_PROTOCOL(Demand);
NIM_PROTOCOL(PacedDemand);
NIM_PROTOCOL(Allowance);
NIM_PROTOCOL(WindowUpdate);
NIM_PROTOCOL(Feedback);
NIM_PROTOCOL(Grant);
NIM_PROTOCOL(Descriptor);
NIM_PROTOCOL(QuickAck);
NIM_PROTOCOL(Discard);
NIM_PROTOCOL(RequestSent);
NIM_PROTOCOL(DmaRead);
NIM_PROTOCOL(DmaData);
NIM_PROTOCOL(DmaWrite);
NIM_PROTOCOL(RegisterWrite);
NIM_PROTOCOL(ContextAccess);
NIM_PROTOCOL(pcie::TrainTransfer);

}  // namespace nim::sim
