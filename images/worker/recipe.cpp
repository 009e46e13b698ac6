#include <algorithm>
#include <array>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "images/recipes/recipes.hpp"
#include "images/reference.hpp"
#include "images/worker/handlers.hpp"
#include "images/worker/transaction.hpp"

namespace hutch::images {
namespace {

struct Recipe {
  std::string_view tag;
  std::string_view summary;
  RunConfig (*make)(const RecipeContext&);
};

constexpr std::array recipes = {
    Recipe{"busybox", "from this host's busybox", make_busybox},
    Recipe{"base", "from Debian 12's packages, which takes a minute", make_base},
    Recipe{"browser", "from Debian 12's packages, which takes a few minutes", make_browser}};

const Recipe& find_recipe(std::string_view tag) {
  const auto* recipe = std::ranges::find(recipes, tag, &Recipe::tag);
  if (recipe == recipes.end()) {
    std::string names;
    for (const Recipe& known : recipes) {
      names += fmt::format("hutch:{}, ", known.tag);
    }
    names += "hutch:agent";  // Its recipe needs sandboxes, so it is not among these.
    fail(ErrorCode::not_found, "there is no such recipe; the built-in images are {}", names);
  }
  return *recipe;
}

}  // namespace

NamedImage build_recipe(const Context& context, const PullJob& job) {
  const Recipe& recipe = find_recipe(Reference::parse(job.image_name).tag);
  const Platform host = Platform::host();
  if (!Platform::parse(job.options.platform).distance_to(host)) {
    fail(ErrorCode::unsupported, "a built-in image is for {} only; drop --platform", host.text());
  }
  context.progress.say(fmt::format("Building hutch:{} {}", recipe.tag, recipe.summary));

  Transaction transaction(context);
  const Fd directory = ensure_directory(transaction.scratch(), "recipe", 0700);
  RunConfig config = recipe.make({directory, job.options.package_mirror});
  HUTCH_DEBUG("built the root filesystem of hutch:{}", recipe.tag);
  config.env.insert(config.env.begin(), default_path_entry);
  Blob layer{std::make_unique<FileSource>(open_file(directory, rootfs_tar, O_RDONLY))};
  remove_file(directory, rootfs_tar);
  const Digest id = transaction.add_derived_image(
      empty_config(host), std::move(layer),
      {.config = std::move(config), .created_by = fmt::format("the recipe hutch:{}", recipe.tag)});
  transaction.trust(id);
  return transaction.publish({id, job.image_name});
}

}  // namespace hutch::images
