#pragma once

#include <map>

#include "images/catalog.hpp"
#include "images/digest.hpp"

// Checking every layer would slow each pull and load. So whoever finds that a layer no longer gives
// its tar leaves a note, and the next command that has the tar replaces the layer.
namespace hutch::images {

namespace area {
inline constexpr const char* damaged = "damaged";  ///< By chain id. Each file holds the diff id.
}  // namespace area

/// `own` is the writable store, even if the layer is in another. If the note cannot be written, as
/// on a full disk, the next reader tries again.
void note_damage(const Catalog& own, const Digest& chain_id, const Digest& diff_id);

/// Returns their diff ids, by chain id.
std::map<Digest, Digest> damaged_layers(const Catalog& own);

}  // namespace hutch::images
