// The functions of org.tovrin.Native. Text crosses as UTF-8 in byte arrays: JNI's own strings are in another encoding,
// and Android ends the VM when it is given an emoji or half a character as one.
#include <jni.h>

#include <array>
#include <map>

#include "bridge/bridge.h"

namespace {

namespace bridge = tovrin::bridge;

// The VM has an exception waiting, for when we return.
struct JavaException {};

struct Closed : std::runtime_error {
  Closed() : std::runtime_error("it is closed") {}
};

// Kotlin holds a number and not a pointer, so that closing is safe at any time and on any thread. An object lives
// until the last call on it returns.
template <typename Object>
class Handles {
 public:
  jlong add(std::shared_ptr<Object> object) {
    const std::scoped_lock lock(mutex_);
    objects_.emplace(++last_, std::move(object));
    return last_;
  }

  std::shared_ptr<Object> find(jlong handle) {
    const std::scoped_lock lock(mutex_);
    const auto found = objects_.find(handle);
    return found == objects_.end() ? nullptr : found->second;
  }

  std::shared_ptr<Object> at(jlong handle) {
    std::shared_ptr<Object> object = find(handle);
    if (!object) throw Closed();
    return object;
  }

  void remove(jlong handle) {
    const std::shared_ptr<Object> outlives_the_lock = find(handle);
    const std::scoped_lock lock(mutex_);
    objects_.erase(handle);
  }

 private:
  std::mutex mutex_;
  std::map<jlong, std::shared_ptr<Object>> objects_;
  jlong last_ = 0;
};

// Never destroyed: the VM's other threads still run while it exits.
template <typename Object>
Handles<Object>& handles() {
  static auto* const all = new Handles<Object>;
  return *all;
}

void check(JNIEnv* env) {
  if (env->ExceptionCheck() != JNI_FALSE) throw JavaException();
}

template <typename Value>
Value checked(JNIEnv* env, Value value) {
  check(env);
  return value;
}

jsize array_size(size_t size) {
  if (size > INT32_MAX) throw std::invalid_argument("the result is too large for an array");
  return static_cast<jsize>(size);
}

std::string text_of(JNIEnv* env, jbyteArray bytes) {
  std::string text(env->GetArrayLength(bytes), 0);
  env->GetByteArrayRegion(bytes, 0, array_size(text.size()), reinterpret_cast<jbyte*>(text.data()));
  return text;
}

jbyteArray bytes_of(JNIEnv* env, std::string_view text) {
  jbyteArray bytes = checked(env, env->NewByteArray(array_size(text.size())));
  env->SetByteArrayRegion(bytes, 0, array_size(text.size()), reinterpret_cast<const jbyte*>(text.data()));
  return bytes;
}

std::vector<int32_t> tokens_of(JNIEnv* env, jintArray array) {
  std::vector<int32_t> tokens(env->GetArrayLength(array));
  env->GetIntArrayRegion(array, 0, array_size(tokens.size()), tokens.data());
  return tokens;
}

// Calls `target.call(bytes, numbers...)`.
template <typename... Numbers>
void call_back(JNIEnv* env, jobject target, const char* signature, std::string_view text, Numbers... numbers) {
  jclass type = env->GetObjectClass(target);
  jmethodID method = checked(env, env->GetMethodID(type, "call", signature));
  jbyteArray bytes = bytes_of(env, text);
  env->CallVoidMethod(target, method, bytes, static_cast<jlong>(numbers)...);
  check(env);
  env->DeleteLocalRef(bytes);
  env->DeleteLocalRef(type);
}

bridge::Progress progress_from(JNIEnv* env, jobject callback) {
  return [=](std::string_view what, uint64_t done, uint64_t total) {
    call_back(env, callback, "([BJJ)V", what, done, total);
  };
}

// Native.fail() picks the exception's class.
void raise_in_java(JNIEnv* env, jclass native, jint status, std::string_view message) noexcept try {
  jmethodID fail = checked(env, env->GetStaticMethodID(native, "fail", "(I[B)V"));
  env->CallStaticVoidMethod(native, fail, status, bytes_of(env, message));
} catch (...) {
  return;  // The VM has one of its own waiting.
}

// Wraps a function for the VM, which no C++ exception may reach.
template <auto Function>
struct Guarded;
template <typename Result, typename... Arguments, Result (*Function)(JNIEnv*, Arguments...)>
struct Guarded<Function> {
  static Result JNICALL call(JNIEnv* env, jclass native, Arguments... arguments) noexcept {
    constexpr jint kClosed = -1;
    constexpr jint kBadArgument = -2;
    try {
      return Function(env, arguments...);
    } catch (const JavaException&) {
      return Result();
    } catch (const tovrin::Error& error) {
      raise_in_java(env, native, error.status, error.what());
    } catch (const Closed& error) {
      raise_in_java(env, native, kClosed, error.what());
    } catch (const std::invalid_argument& error) {
      raise_in_java(env, native, kBadArgument, error.what());
    } catch (const std::bad_alloc&) {
      raise_in_java(env, native, TOVRIN_OUT_OF_MEMORY, "out of memory");
    } catch (const std::exception& error) {
      raise_in_java(env, native, TOVRIN_INTERNAL_ERROR, error.what());
    }
    return Result();
  }
};

std::shared_ptr<bridge::Model> model_at(jlong handle) { return handles<bridge::Model>().at(handle); }

jbyteArray version(JNIEnv* env) { return bytes_of(env, tovrin_version()); }
jbyteArray devices(JNIEnv* env) { return bytes_of(env, bridge::devices()); }

jlong open_model(JNIEnv* env, jbyteArray name, jbyteArray options, jobject progress) {
  return handles<bridge::Model>().add(
      std::make_shared<bridge::Model>(text_of(env, name), text_of(env, options), progress_from(env, progress)));
}

void close_model(JNIEnv* /*env*/, jlong model) { handles<bridge::Model>().remove(model); }

jbyteArray info(JNIEnv* env, jlong model) { return bytes_of(env, model_at(model)->info()); }

void take_notes(JNIEnv* env, jlong handle, jobject callback) {
  if (const auto model = handles<bridge::Model>().find(handle)) {
    for (const std::string& note : model->take_notes()) call_back(env, callback, "([B)V", note);
  }
}

jintArray tokenize(JNIEnv* env, jlong model, jbyteArray text, jint flags) {
  const std::vector<int32_t> tokens = model_at(model)->api().tokenize(text_of(env, text), flags);
  jintArray array = checked(env, env->NewIntArray(array_size(tokens.size())));
  env->SetIntArrayRegion(array, 0, array_size(tokens.size()), tokens.data());
  return array;
}

jbyteArray detokenize(JNIEnv* env, jlong model, jintArray tokens) {
  return bytes_of(env, model_at(model)->api().detokenize(tokens_of(env, tokens)));
}

jfloatArray logits(JNIEnv* env, jlong model, jintArray tokens, jint rows, jobject progress) {
  const std::vector<float> floats = model_at(model)->logits(tokens_of(env, tokens), rows, progress_from(env, progress));
  jfloatArray array = checked(env, env->NewFloatArray(array_size(floats.size())));
  env->SetFloatArrayRegion(array, 0, array_size(floats.size()), floats.data());
  return array;
}

jlong start_reply(JNIEnv* env, jlong model, jbyteArray request, jboolean is_chat) {
  return handles<bridge::Reply>().add(model_at(model)->start(text_of(env, request), is_chat != JNI_FALSE));
}

// Null once it is closed.
jbyteArray next_event(JNIEnv* env, jlong handle, jint milliseconds) {
  const auto reply = handles<bridge::Reply>().find(handle);
  return reply ? bytes_of(env, reply->next(milliseconds)) : nullptr;
}

void cancel_reply(JNIEnv* /*env*/, jlong handle) {
  if (const auto reply = handles<bridge::Reply>().find(handle)) reply->cancel();
}

void close_reply(JNIEnv* env, jlong handle) {
  cancel_reply(env, handle);
  handles<bridge::Reply>().remove(handle);
}

template <auto Function>
JNINativeMethod method(const char* name, const char* signature) {
  return {const_cast<char*>(name), const_cast<char*>(signature), reinterpret_cast<void*>(&Guarded<Function>::call)};
}

}  // namespace

JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM* vm, void* /*reserved*/) {
  const std::array methods = {
      method<version>("version", "()[B"),
      method<devices>("devices", "()[B"),
      method<open_model>("openModel", "([B[BLorg/tovrin/Native$Progress;)J"),
      method<close_model>("closeModel", "(J)V"),
      method<info>("info", "(J)[B"),
      method<take_notes>("takeNotes", "(JLorg/tovrin/Native$Note;)V"),
      method<tokenize>("tokenize", "(J[BI)[I"),
      method<detokenize>("detokenize", "(J[I)[B"),
      method<logits>("logits", "(J[IILorg/tovrin/Native$Progress;)[F"),
      method<start_reply>("startReply", "(J[BZ)J"),
      method<next_event>("nextEvent", "(JI)[B"),
      method<cancel_reply>("cancelReply", "(J)V"),
      method<close_reply>("closeReply", "(J)V"),
  };
  JNIEnv* env = nullptr;
  if (vm->GetEnv(reinterpret_cast<void**>(&env), JNI_VERSION_1_6) != JNI_OK) return JNI_ERR;
  jclass native = env->FindClass("org/tovrin/Native");
  const bool is_bound = native != nullptr && env->RegisterNatives(native, methods.data(), methods.size()) == JNI_OK;
  return is_bound ? JNI_VERSION_1_6 : JNI_ERR;
}
