#include "hub/remote/download.h"

#include <algorithm>
#include <thread>

#include "base/arithmetic.h"
#include "base/string_utils.h"
#include "hub/cache.h"
#include "hub/mnn_files.h"
#include "hub/remote/digest.h"
#include "hub/remote/repository.h"

namespace tovrin {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::milliseconds kLockPollPeriod{50};

class Download {
 public:
  Download(const HubName& name, const HubSettings& settings, const Progress& progress)
      : name_(name),
        settings_(settings),
        progress_(progress),
        cache_(settings.cache, name.repository),
        remote_(settings, name.repository, progress),
        listing_(remote_.list_files()) {
    for (const auto& [path, file] : listing_) names_.insert(path);
  }

  CachedModel run(ModelParts parts) {
    if (parts == ModelParts::kImageEncoder) return image_encoder();
    if (has_mnn_model(names_)) return mnn_model(parts);
    const bool text_will_do = parts == ModelParts::kText && names_.contains(kTokenizerFile);
    if (name_.quant.empty() && (text_will_do || has_safetensors_model(names_))) return folder_model(parts);
    return gguf_model();
  }

 private:
  // The cache takes a folder with its tokenizer and weights for complete, so those are linked last.
  CachedModel folder_model(ModelParts parts) {
    if (!names_.contains(kTokenizerFile)) fail("it has no {}. Look for a GGUF copy of this model", kTokenizerFile);
    std::vector<std::string> paths = text_files(names_);
    if (parts == ModelParts::kAll && !names_.contains(kWeightsFile)) {
      fetch_all({kWeightsIndexFile});
      for (const std::string& shard : read_shard_names(cache_.blob_path(listing_.at(kWeightsIndexFile).hash))) {
        if (!names_.contains(shard))
          fail("{} names {}, which the repository lacks", kWeightsIndexFile, printable(shard));
        paths.push_back(shard);
      }
    } else if (parts == ModelParts::kAll) {
      paths.emplace_back(kWeightsFile);
    }
    if (parts == ModelParts::kAll && settings_.check_config) {
      fetch_all({kConfigFile});
      std::erase(paths, kConfigFile);
      with_subject(kConfigFile, [&] { settings_.check_config(cache_.blob_path(listing_.at(kConfigFile).hash)); });
    }
    fetch_all(paths);
    return publish(name_.repository);
  }

  CachedModel mnn_model(ModelParts parts) {
    if (!name_.quant.empty()) fail("it is an MNN model, which comes in one format. Leave out :{}", name_.quant);
    FileNames rest = mnn_files(names_, parts, [&](const std::string& file) {
      fetch_all({file});
      return cache_.blob_path(listing_.at(file).hash);
    });
    for (const RemoteFile& file : fetched_) rest.erase(file.path);
    fetch_all({rest.begin(), rest.end()});
    return publish(name_.repository);
  }

  CachedModel image_encoder() {
    const std::vector<std::string> files = image_encoder_files(names_);
    if (files.empty())
      fail("it has no mmproj file or visual.mnn. Name a model of the same size that has, as in --mmproj gemma-3-4b");
    fetch_all(files);
    CachedModel result = publish(name_.repository);
    result.path /= files.back();
    return result;
  }

  CachedModel gguf_model() {
    const std::vector<GgufModel> models = gguf_models(names_);
    if (models.empty() && has_safetensors_model(names_)) {
      fail("it has no GGUF files. Leave out :{} for its safetensors weights, which --quantize can shrink", name_.quant);
    }
    if (models.empty()) fail("it has neither a GGUF model nor {} with {} or llm.mnn", kConfigFile, kWeightsFile);
    const GgufModel* model = choose_gguf(models, name_.quant);
    if (model == nullptr && name_.quant.empty()) {
      fail("none of its files is of a kind known to run. To try one, put it after a colon: {}", describe_tags(models));
    }
    if (model == nullptr) fail("it has no {}, only {}", name_.quant, describe_tags(models));
    if (!model->complete()) {
      fail("it has {} of the {} shards of {}. Choose another", model->files.size(), model->shard_count, model->stem);
    }
    fetch_all(model->files);
    CachedModel result = publish(name_.repository + ":" + model->tag);
    result.path /= model->files.front();
    return result;
  }

  CachedModel publish(std::string name) const {
    CachedModel model{
        .name = std::move(name), .path = cache_.publish(remote_.commit(), fetched_), .downloaded = downloaded_};
    for (const RemoteFile& file : fetched_) model.size_bytes += file.size_bytes;
    return model;
  }

  void fetch_all(const std::vector<std::string>& paths) {
    uint64_t needed = 0;
    for (const std::string& path : paths) {
      const RemoteFile& file = listing_.at(path);
      if (file.hash.empty()) remote_.fail_as_gated();
      if (!cache_.copies_of(file).empty()) continue;
      const uint64_t present =
          std::max(size_or_zero(cache_.blob_path(file.hash)), size_or_zero(cache_.partial_path(file.hash)));
      needed = checked_add(needed, file.size_bytes - std::min(present, file.size_bytes));
    }
    cache_.create_folders();
    // Some network file systems report a capacity of 0.
    if (const fs::space_info space = fs::space(cache_.folder()); space.capacity > 0 && needed > space.available) {
      fail("it needs {} of disk space, but {} has {} free. Make room, or set HF_HUB_CACHE to another disk",
           format_bytes(needed), cache_.folder().parent_path().string(), format_bytes(space.available));
    }
    for (const std::string& path : paths) {
      fetch_blob(listing_.at(path));
      fetched_.push_back(listing_.at(path));
    }
  }

  // Hashes are taken from the disk, so they also cover what an earlier process wrote.
  void fetch_blob(const RemoteFile& file) {
    WritableFile lock(cache_.lock_path(file.hash));
    while (!lock.try_lock()) {
      progress_("waiting for another download of " + file.path, 0, 0);
      std::this_thread::sleep_for(kLockPollPeriod);
    }
    const fs::path blob = cache_.blob_path(file.hash);
    if (fs::exists(blob) && size_or_zero(blob) == file.size_bytes && hash_like(file, blob, progress_) == file.hash) {
      return;
    }
    for (const fs::path& copy : cache_.copies_of(file)) {
      if (hash_like(file, copy, progress_) == file.hash) return cache_.adopt(copy, file.hash);
    }

    const fs::path partial = cache_.partial_path(file.hash);
    WritableFile out(partial);
    const bool resumed = out.size() > 0;
    remote_.fetch(file, out);
    std::string hash = hash_like(file, partial, progress_);
    if (hash != file.hash && resumed) {
      out.clear();
      remote_.fetch(file, out);
      hash = hash_like(file, partial, progress_);
    }
    if (hash != file.hash) {
      fs::remove(partial);
      fail("{} arrived damaged: its hash is {} instead of {}. Try again", file.path, hash, file.hash);
    }
    out.sync();
    fs::rename(partial, blob);
    downloaded_ = true;
  }

  const HubName& name_;
  const HubSettings& settings_;
  const Progress& progress_;
  CachedRepository cache_;
  RemoteRepository remote_;
  std::map<std::string, RemoteFile> listing_;
  FileNames names_;
  std::vector<RemoteFile> fetched_;
  bool downloaded_ = false;
};

}  // namespace

CachedModel download_model(const HubName& name, const HubSettings& settings, ModelParts parts,
                           const Progress& progress) {
  return Download(name, settings, progress).run(parts);
}

}  // namespace tovrin
