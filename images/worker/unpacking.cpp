#include "images/worker/unpacking.hpp"

#include <algorithm>
#include <future>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/parallel.hpp"

namespace hutch::images {
namespace {

using FutureLayers = std::shared_future<std::unique_ptr<LowerLayers>>;

/// A layer takes up to 20 MiB of buffers. Some will be waiting, so this is more than the cores.
std::size_t layers_at_once() {
  return 2 * std::min<std::size_t>(usable_cpus(), 4);
}

class AwaitedLayers final : public LowerLayers {
 public:
  explicit AwaitedLayers(FutureLayers layers) : layers_(std::move(layers)) {}

  std::optional<Node> find(const Path& path) override { return layers_.get()->find(path); }
  std::vector<Path> list_root() override { return layers_.get()->list_root(); }
  std::vector<Path> names_of(const Path& path) override { return layers_.get()->names_of(path); }
  void copy_content(const Path& path, BorrowedFd file) override {
    layers_.get()->copy_content(path, file);
  }

 private:
  FutureLayers layers_;
};

}  // namespace

struct Unpacking::Job {
  Layer layer;
  Warnings warnings;
  /// Its destructor waits for the thread, which `lower` has released by then.
  std::future<IngestedLayer> result;
  std::promise<std::unique_ptr<LowerLayers>> lower;
};

Unpacking::Unpacking(const Context& context, OverlayAttributes attributes)
    : context_(context), attributes_(attributes) {}

Unpacking::~Unpacking() {
  is_abandoned_ = true;
  for (const auto& job : jobs_) {
    if (job->layer.blob.cancel) {
      job->layer.blob.cancel();
    }
  }
}

void Unpacking::add(Layer layer) {
  if (jobs_.size() == layers_at_once()) {
    finish_lowest();
  }
  Job& job = *jobs_.emplace_back(std::make_unique<Job>(Job{std::move(layer)}));
  LayerStack stack(std::make_unique<AwaitedLayers>(job.lower.get_future()),
                   std::move(job.layer.directory), attributes_);
  job.result = std::async(std::launch::async,
                          [this, &job, stack = std::move(stack)] { return ingest(job, stack); });
}

std::optional<Digest> Unpacking::finish() {
  std::optional<Digest> last;
  while (!jobs_.empty()) {
    last = finish_lowest();
  }
  return last;
}

Digest Unpacking::finish_lowest() {
  Job& job = *jobs_.front();
  const auto finish_job = [&] {
    job.lower.set_value(make_lower_layers(job.layer.open_lower(), attributes_));
    const IngestedLayer layer = job.result.get();
    job.layer.on_finish(layer);
    return layer.diff_id;
  };
  Digest diff_id = job.layer.label.empty() ? finish_job() : in_context(job.layer.label, finish_job);
  for (const auto& [kind, text] : job.warnings.by_kind()) {
    context_.warnings.add(kind, text);
  }
  jobs_.pop_front();
  return diff_id;
}

IngestedLayer Unpacking::ingest(Job& job, const LayerStack& stack) const {
  Blob& blob = job.layer.blob;
  // A download's file is freed with its source.
  const std::unique_ptr<Source> bytes = std::move(blob.source);
  const std::optional<Digest>& shown = blob.digest ? blob.digest : job.layer.diff_id;
  Progress::Bar bar(context_.progress, (shown ? shown->brief() : "layer") + " unpacking",
                    blob.size);
  ObservedSource source(*bytes, [&](std::string_view chunk) {
    if (is_abandoned_) {
      fail(ErrorCode::failed, "a lower layer could not be unpacked");
    }
    bar.advance(chunk.size());
  });
  IngestedLayer layer =
      ingest_layer(context_.launcher, source, {blob.digest, job.layer.diff_id, blob.is_plain},
                   stack, job.layer.split, job.warnings);
  HUTCH_DEBUG("unpacked and verified the layer {}, {} bytes", layer.diff_id.brief(), layer.size);
  return layer;
}

}  // namespace hutch::images
