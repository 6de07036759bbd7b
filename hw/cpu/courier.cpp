#include "hw/cpu/courier.hpp"

#include <algorithm>

namespace restitch::hw {
namespace {

/// Below Open MPI's eager limit for TCP, so that a piece leaves without asking.
constexpr Index piece_bytes = Index{32} << 10;

}  // namespace

void Courier::start(Lane lane, const program::Message& message, char* data, void* owner) {
  const int own = team_->device_of[message.rank];
  const int peer = team_->device_of[message.peer];
  const int from = (message.sends ? own : peer) % max_cpu_devices;
  const int to = (message.sends ? peer : own) % max_cpu_devices;
  const int tag = 2 * (from * max_cpu_devices + to) + (lane == Lane::nvlink ? 1 : 0);
  const World::Transfer whole{message.sends, team_->seats[peer].process, tag, data, message.bytes,
                              owner};
  Channel& channel = channels_[{whole.sends, whole.process, tag}];
  const Index pieces = std::max<Index>(ceil_div(message.bytes, piece_bytes), 1);
  channel.parcels.push_back({whole, &channel, pieces, pieces});
  ++messages_;
  fill_window(channel);
}

bool Courier::poll(std::vector<void*>& ended) {
  const std::vector<void*> pieces = world_.poll();
  for (void* owner : pieces) {
    Parcel& parcel = *static_cast<Parcel*>(owner);
    Channel& channel = *parcel.channel;
    channel.window.acknowledged(Clock::now());
    --channel.under_way;
    --parcel.unfinished;
    for (; channel.next > 0 && channel.parcels.front().unfinished == 0; --channel.next) {
      ended.push_back(channel.parcels.front().rest.owner);
      channel.parcels.pop_front();
      --messages_;
    }
    fill_window(channel);
  }
  return !pieces.empty();
}

void Courier::fill_window(Channel& channel) {
  while (channel.next < channel.parcels.size()) {
    Parcel& parcel = channel.parcels[channel.next];
    const int room = parcel.rest.sends ? channel.window.pieces() : Window::most_pieces;
    if (channel.under_way >= room) return;
    World::Transfer piece = parcel.rest;
    piece.bytes = std::min(piece.bytes, piece_bytes);
    piece.owner = &parcel;
    world_.start(piece);
    parcel.rest.data += piece.bytes;
    parcel.rest.bytes -= piece.bytes;
    ++channel.under_way;
    if (--parcel.unstarted == 0) ++channel.next;
  }
}

}  // namespace restitch::hw
