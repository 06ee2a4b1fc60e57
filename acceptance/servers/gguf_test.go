//go:build servers

package servers

import (
	"encoding/binary"
	"fmt"
)

// The tiny model is a one-layer llama whose layer is all zeros, so each token
// depends on the one before alone: whatever the prompt, it says `said` and
// stops. Every other byte is a token of its own.
const (
	said         = "A tiny reply."
	modelContext = 16384 // tokens
	width        = 64
)

var words = []string{"A", "▁tiny", "▁reply", "."}

// tinyModel returns the model as a GGUF file, with any further keys set to 1.
func tinyModel(flags ...string) []byte {
	const end, normal, unknown, control, rawByte = 2, 1, 2, 3, 6
	tokens, kinds := []string{"<unk>", "<s>", "</s>"}, []int32{unknown, control, control}
	for b := range 256 {
		tokens, kinds = append(tokens, fmt.Sprintf("<0x%02X>", b)), append(kinds, rawByte)
	}
	first := len(tokens) + 1
	for _, word := range append([]string{"▁"}, words...) {
		tokens, kinds = append(tokens, word), append(kinds, normal)
	}

	// Dimension 0 of the state means "no word said yet", and n "word n said".
	embedding, output := make([]float32, len(tokens)*width), make([]float32, len(tokens)*width)
	for token := range tokens {
		embedding[token*width+max(0, token-first+1)] = 1
	}
	for n := range words {
		output[(first+n)*width+n] = 4
	}
	output[end*width+len(words)] = 4

	var f gguf
	f.text("general.architecture", "llama")
	f.number("general.file_type", 0)
	f.number("llama.context_length", modelContext)
	f.number("llama.embedding_length", width)
	f.number("llama.feed_forward_length", width)
	f.number("llama.block_count", 1)
	f.number("llama.attention.head_count", 1)
	f.number("llama.attention.head_count_kv", 1)
	f.value("llama.attention.layer_norm_rms_epsilon", ggufFloat, float32(1e-5))
	for _, key := range flags {
		f.number(key, 1)
	}
	f.text("tokenizer.ggml.model", "llama")
	f.value("tokenizer.ggml.tokens", ggufArray, ggufString, uint64(len(tokens)), tokens)
	f.value("tokenizer.ggml.scores", ggufArray, ggufFloat, uint64(len(tokens)), make([]float32, len(tokens)))
	f.value("tokenizer.ggml.token_type", ggufArray, ggufInt, uint64(len(tokens)), kinds)
	f.number("tokenizer.ggml.bos_token_id", 1)
	f.number("tokenizer.ggml.eos_token_id", end)
	f.text("tokenizer.chat_template", "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}assistant:")

	f.tensor("token_embd", embedding)
	f.tensor("output", output)
	ones := make([]float32, width)
	for i := range ones {
		ones[i] = 1
	}
	for _, name := range []string{"output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"} {
		f.tensor(name, ones)
	}
	for _, name := range []string{"attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"} {
		f.tensor("blk.0."+name, make([]float32, width*width))
	}
	return f.bytes()
}

// Type codes of GGUF's metadata.
const (
	ggufUint   uint32 = 4
	ggufInt    uint32 = 5
	ggufFloat  uint32 = 6
	ggufString uint32 = 8
	ggufArray  uint32 = 9
)

// A gguf is a model file in the making.
type gguf struct {
	values, tensors       uint64
	metadata, index, data []byte
}

func (f *gguf) text(key, value string)          { f.value(key, ggufString, value) }
func (f *gguf) number(key string, value uint32) { f.value(key, ggufUint, value) }

func (f *gguf) value(key string, parts ...any) {
	f.values++
	f.metadata = put(put(f.metadata, key), parts...)
}

// tensor adds rows of `width` floats, which keep the data aligned.
func (f *gguf) tensor(name string, weights []float32) {
	const float32Tensor = uint32(0)
	shape := []uint64{width}
	if rows := len(weights) / width; rows > 1 {
		shape = append(shape, uint64(rows))
	}
	f.tensors++
	f.index = put(f.index, name+".weight", uint32(len(shape)), shape, float32Tensor, uint64(len(f.data)))
	f.data = put(f.data, weights)
}

func (f *gguf) bytes() []byte {
	const version, alignment = uint32(3), 32
	head := put([]byte("GGUF"), version, f.tensors, f.values, f.metadata, f.index)
	return put(head, make([]byte, -len(head)&(alignment-1)), f.data)
}

func put(to []byte, parts ...any) []byte {
	for _, part := range parts {
		switch part := part.(type) {
		case string:
			to = append(put(to, uint64(len(part))), part...)
		case []string:
			for _, s := range part {
				to = put(to, s)
			}
		default:
			var err error
			if to, err = binary.Append(to, binary.LittleEndian, part); err != nil {
				panic(err)
			}
		}
	}
	return to
}
