#pragma once

#include <filesystem>
#include <string>

#include "formats/byte_reader.h"
#include "formats/text_source.h"

namespace tovrin::mnn {

// Reads tokenizer.txt or tokenizer.mtok, whatever its name. Errors name the file.
TextSource read_tokenizer_file(const std::filesystem::path& path);

// The part of a tokenizer.mtok that follows the three lines of text.
void read_mtok(ByteReader reader, TextSource& source);

// No file of MNN's says whether a word that spells a token is that token, and tokenizer.txt does not say how text is
// split into words either. The vocabulary does: no token spans a place where its pre-tokenizer cuts. Returns GGUF's
// name for that.
std::string_view infer_pre_tokenizer(const Vocabulary& vocabulary);

}  // namespace tovrin::mnn
