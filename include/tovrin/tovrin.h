// Tovrin's C API. docs/c-api.md is its manual.
//
// Errors.    A function that can fail returns a status, and tovrin_last_error() then has the message. None throws.
// Threads.   Any thread may call any function, on a model at the same time as others. A reply has one reader.
// Lifetime.  Handles may be released in any order, but not while a call on the same handle is running. A reply keeps
//            its model loaded.
// Structs.   They only ever grow at their end. Set `size` to the sizeof, and the rest to zero, which is each default.
// Text.      All of it is UTF-8, and is copied before a call returns.
#ifndef TOVRIN_TOVRIN_H
#define TOVRIN_TOVRIN_H

#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__) && !defined(_WIN32)
#define TOVRIN_API __attribute__((visibility("default")))
#else
#define TOVRIN_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef enum tovrin_status {
  TOVRIN_OK = 0,
  TOVRIN_ERROR = 1,  // bad input, or a refusal by the system
  TOVRIN_CANCELLED = 2,
  TOVRIN_PROMPT_TOO_LONG = 3,
  TOVRIN_BUSY = 4,  // too many replies are waiting
  TOVRIN_OUT_OF_MEMORY = 5,
  TOVRIN_INTERNAL_ERROR = 6  // a bug of Tovrin's
} tovrin_status;

// Such as "0.1.0".
TOVRIN_API const char* tovrin_version(void);

// Of this thread's last failure. Valid until its next.
TOVRIN_API const char* tovrin_last_error(void);

// Is called on the caller's thread. `total` is 0 if it is unknown. Anything but 0 cancels the work.
typedef int (*tovrin_progress_callback)(void* user, const char* what, uint64_t done, uint64_t total);

// ---- Devices ----

typedef enum tovrin_device_kind {
  TOVRIN_DEVICE_CPU = 0,
  TOVRIN_DEVICE_SOFTWARE_GPU = 1,
  TOVRIN_DEVICE_INTEGRATED_GPU = 2,
  TOVRIN_DEVICE_DISCRETE_GPU = 3
} tovrin_device_kind;

typedef struct tovrin_device {
  size_t size;
  const char* id;  // for tovrin_model_options: "cpu", "vulkan:0" and so on
  const char* name;
  tovrin_device_kind kind;
  uint64_t free_bytes;
} tovrin_device;

// Calls `visit` for the CPU and then each GPU. What it is given lasts only for that call.
TOVRIN_API tovrin_status tovrin_list_devices(void (*visit)(void* user, const tovrin_device* device), void* user);

// ---- Models ----

typedef struct tovrin_model tovrin_model;

typedef enum tovrin_speculation {
  TOVRIN_SPECULATE_AUTO = 0,
  TOVRIN_SPECULATE_NGRAM = 1,
  TOVRIN_SPECULATE_OFF = 2
} tovrin_speculation;

typedef struct tovrin_model_options {
  size_t size;
  const char* device;  // "auto", "cpu", "vulkan[:N]" or "opencl[:N]"
  size_t threads;
  size_t context;             // tokens in each conversation. By default, as many as it was trained for and as fit
  size_t replies;             // that run at a time; 1 by default. Further ones wait
  uint64_t memory_bytes;      // to plan for, instead of what is available
  const char* quantize;       // a format for float weights, such as "Q8_0"
  const char* chat_template;  // Jinja, instead of the model's own
  const char* draft_model;
  tovrin_speculation speculation;

  // Neither may call Tovrin. `note` hears of such things as a repair or a move to the CPU, on any thread but one at a
  // time, until the model is released.
  tovrin_progress_callback progress;
  void (*note)(void* user, const char* message);
  void* user;

  const char* mmproj;  // the image encoder, if it is not beside the model; "" for none
} tovrin_model_options;

// Its strings last as long as the handle.
typedef struct tovrin_model_info {
  size_t size;
  const char* name;
  const char* architecture;
  const char* device;  // that it was loaded on, in words
  size_t context;
  size_t vocabulary;  // logits in a row
} tovrin_model_info;

// `name` is a file, a folder, "org/repo[:QUANT]" or a short name, and is downloaded if need be. `options` may be null.
TOVRIN_API tovrin_status tovrin_model_open(const char* name, const tovrin_model_options* options, tovrin_model** model);
TOVRIN_API tovrin_status tovrin_model_get_info(const tovrin_model* model, tovrin_model_info* info);
TOVRIN_API void tovrin_model_release(tovrin_model* model);  // takes null too

// ---- Tokens and logits ----

enum {
  TOVRIN_TOKENIZE_NO_BOS = 1,
  TOVRIN_TOKENIZE_SPECIAL = 2  // reads text such as "<|im_end|>" as a control token
};

// These two write up to `capacity` items, and set `*count` to how many there are in all. No zero ends the text.
TOVRIN_API tovrin_status tovrin_tokenize(const tovrin_model* model, const char* text, size_t bytes, unsigned flags,
                                         int32_t* tokens, size_t capacity, size_t* count);
TOVRIN_API tovrin_status tovrin_detokenize(const tovrin_model* model, const int32_t* tokens, size_t token_count,
                                           char* text, size_t capacity, size_t* count);

// Writes [rows, vocabulary] floats, for the last `rows` of the tokens. Waits for running replies to end, and holds up
// new ones. `progress` may be null.
TOVRIN_API tovrin_status tovrin_logits(tovrin_model* model, const int32_t* tokens, size_t count, size_t rows,
                                       float* logits, tovrin_progress_callback progress, void* user);

// ---- Replies ----

typedef struct tovrin_reply tovrin_reply;

// Arrays of these have no `size`, so it never grows. Other parts of a message go in the request.
typedef struct tovrin_message {
  const char* role;  // "system", "user" or "assistant"
  const char* content;
} tovrin_message;

// These start a reply, which runs whether or not it is read. `request` is null, or a JSON object with the fields of
// OpenAI's chat completions or completions, such as "temperature", "max_tokens", "tools" and "response_format".
// `messages` come after any that it has. `prompt` may be null if it has one.
TOVRIN_API tovrin_status tovrin_chat(tovrin_model* model, const tovrin_message* messages, size_t count,
                                     const char* request, tovrin_reply** reply);
TOVRIN_API tovrin_status tovrin_complete(tovrin_model* model, const char* prompt, const char* request,
                                         tovrin_reply** reply);

// A JPEG, PNG or WebP file. It never grows either.
typedef struct tovrin_image {
  const void* file;
  size_t bytes;
} tovrin_image;

// As tovrin_chat(), with images before the text of the last of `messages`. A request's own may have data URLs.
TOVRIN_API tovrin_status tovrin_chat_with_images(tovrin_model* model, const tovrin_message* messages, size_t count,
                                                 const tovrin_image* images, size_t image_count, const char* request,
                                                 tovrin_reply** reply);

// Later versions may add kinds, which a reader should pass over.
typedef enum tovrin_event_kind {
  TOVRIN_EVENT_NONE = 0,  // the time ran out
  TOVRIN_EVENT_TEXT = 1,
  TOVRIN_EVENT_REASONING = 2,
  TOVRIN_EVENT_CALL = 3,
  TOVRIN_EVENT_END = 4  // which is then given again and again
} tovrin_event_kind;

typedef enum tovrin_finish {
  TOVRIN_FINISH_NONE = 0,
  TOVRIN_FINISH_STOP = 1,
  TOVRIN_FINISH_CALLS = 2,
  TOVRIN_FINISH_LENGTH = 3,  // "max_tokens", or the context is full
  TOVRIN_FINISH_LOOP = 4,
  TOVRIN_FINISH_CANCELLED = 5
} tovrin_finish;

// Its strings are never null, and last until the reply's next event or its release.
typedef struct tovrin_event {
  size_t size;
  tovrin_event_kind kind;
  const char* text;  // whole characters, or a call's arguments as a JSON object. A zero follows, and may be among them
  size_t text_bytes;
  const char* tool;  // that is called

  // At the end.
  tovrin_finish finish;
  size_t prompt_tokens;
  size_t reused_tokens;  // of those, from earlier replies
  size_t reply_tokens;
  double prompt_seconds;
  double reply_seconds;
} tovrin_event;

// Waits for the next event, for ever if `milliseconds` is negative. Fails if the model has.
TOVRIN_API tovrin_status tovrin_reply_next(tovrin_reply* reply, int milliseconds, tovrin_event* event);

// Ends the work within a step. May be called while another thread reads the reply, which then comes to its end.
TOVRIN_API void tovrin_reply_cancel(tovrin_reply* reply);
TOVRIN_API void tovrin_reply_release(tovrin_reply* reply);  // cancels it, and takes null too

#ifdef __cplusplus
}
#endif

#endif
