// Streams one reply: chat MODEL QUESTION
#include <stdio.h>
#include <tovrin/tovrin.h>

int main(int argc, char** argv) {
  if (argc != 3) {
    fputs("usage: chat MODEL QUESTION\n", stderr);
    return 2;
  }
  const tovrin_message question = {"user", argv[2]};
  tovrin_model* model = NULL;
  tovrin_reply* reply = NULL;
  tovrin_event event = {.size = sizeof event};

  tovrin_status status = tovrin_model_open(argv[1], NULL, &model);
  if (status == TOVRIN_OK)
    status = tovrin_chat(model, &question, 1, "{\"temperature\": 0, \"max_tokens\": 100}", &reply);
  while (status == TOVRIN_OK && (status = tovrin_reply_next(reply, -1, &event)) == TOVRIN_OK &&
         event.kind != TOVRIN_EVENT_END) {
    if (event.kind == TOVRIN_EVENT_TEXT) fwrite(event.text, 1, event.text_bytes, stdout);
    fflush(stdout);
  }
  putchar('\n');
  if (status != TOVRIN_OK) fprintf(stderr, "error: %s\n", tovrin_last_error());
  tovrin_reply_release(reply);
  tovrin_model_release(model);
  return status != TOVRIN_OK;
}
