// Command llama continues a text with a language model of the Llama architecture, from its GGUF file.
// The text goes to standard output as it is made, and the speed to standard error.
//
//	go run ./examples/llama -model model.gguf -prompt "Once upon a time" -n 100 -temperature 0.8
package main

//go:generate go tool kiln generate llama.yaml product.yaml

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kiln/kiln/modelfile"
	"github.com/kiln/kiln/runtime/compute"
)

type options struct {
	model, prompt string
	tokens, batch int
	temperature   float64
	seed          uint
}

func main() {
	log.SetFlags(0)
	var o options
	flag.StringVar(&o.model, "model", "", "read the model from this GGUF `file`")
	flag.StringVar(&o.prompt, "prompt", "", "continue this `text`")
	flag.IntVar(&o.tokens, "n", 128, "make up to this many `tokens`")
	flag.Float64Var(&o.temperature, "temperature", 0.8, "0 always takes the likeliest token; more gives more variety")
	flag.UintVar(&o.seed, "seed", 0, "any but 0 makes the text repeatable")
	flag.IntVar(&o.batch, "batch", 256, "read up to this many `tokens` of the prompt at a time")
	flag.Parse()
	if o.model == "" || flag.NArg() != 0 {
		log.Print("usage: llama -model FILE.gguf [flags]")
		flag.PrintDefaults()
		os.Exit(2)
	}
	if o.seed == 0 {
		o.seed = rand.Uint()
	}
	dev, err := compute.Open()
	if err == nil {
		err = errors.Join(run(context.Background(), dev, o, os.Stdout, os.Stderr), dev.Close())
	}
	if err != nil {
		log.Fatal("llama: ", err)
	}
}

func (o options) check() error {
	switch {
	case o.tokens < 0 || o.tokens > 1<<24:
		return fmt.Errorf("-n is %d, want 0 to 2^24", o.tokens)
	case o.batch < 1:
		return fmt.Errorf("-batch is %d, want 1 or more", o.batch)
	case !(o.temperature >= 0 && o.temperature <= 1e6):
		return fmt.Errorf("-temperature is %g, want 0 to 1e6", o.temperature)
	}
	return nil
}

// firstRoom is the most new tokens that the cache starts with room for. A large -n often means "until the text ends".
const firstRoom = 1024

func run(ctx context.Context, dev *compute.Device, o options, stdout, stderr io.Writer) error {
	if err := o.check(); err != nil {
		return err
	}
	file, err := modelfile.Open(o.model)
	if err != nil {
		return err
	}
	defer file.Close()
	inModel := func(err error) error { return fmt.Errorf("%s: %w", o.model, err) }
	c, err := readConfig(file)
	if err != nil {
		return inModel(err)
	}
	v, err := readVocabulary(file)
	if err != nil {
		return inModel(err)
	}
	prompt := v.encode(o.prompt)
	if len(prompt) == 0 {
		prompt = []token{v.first}
	}
	c.dims.Vocab, c.dims.Context = len(v.pieces), len(prompt)+min(o.tokens, firstRoom)
	if most := len(prompt) + o.tokens; most > c.trainedContext {
		fmt.Fprintf(stderr, "The model was trained on %d tokens at a time, so %d may end in nonsense.\n", c.trainedContext, most)
	}

	// The last token of the prompt is not prefilled, since its logits are needed.
	known, last := prompt[:len(prompt)-1], prompt[len(prompt)-1]
	m, err := load(ctx, dev, file, c, min(o.batch, len(known)))
	if err != nil {
		return inModel(err)
	}
	if _, err := io.WriteString(stdout, o.prompt); err != nil {
		return err
	}
	start := time.Now()
	if err := m.prefill(ctx, known); err != nil {
		return err
	}
	prefilled := time.Now()
	made, err := generate(v, o, stdout, func() (_ token, err error) {
		last, err = m.next(ctx, last, float32(o.temperature), uint32(o.seed))
		return last, err
	})
	if err != nil {
		return err
	}
	fmt.Fprintf(stderr, "%s: prefill %s, decode %s\n", compute.DeviceOf(m.output).Name, speed(len(known), prefilled.Sub(start)), speed(made, time.Since(prefilled)))
	return nil
}

// generate writes the text of the tokens that next draws, and returns how many those were.
func generate(v *vocabulary, o options, stdout io.Writer, next func() (token, error)) (made int, err error) {
	// A token may be part of a character. This holds its bytes back until the rest has come, and replaces them if it never does.
	text := transform.NewWriter(stdout, unicode.UTF8.NewDecoder())
	for made < o.tokens {
		t, err := next()
		if err != nil {
			return made, err
		}
		if made++; slices.Contains(v.ends, t) {
			break
		}
		piece := v.decode(t)
		if made == 1 && o.prompt == "" && v.addSpace {
			piece = strings.TrimPrefix(piece, " ")
		}
		if _, err := io.WriteString(text, piece); err != nil {
			return made, err
		}
	}
	if _, err := io.WriteString(text, "\n"); err != nil {
		return made, err
	}
	return made, text.Close()
}

func speed(tokens int, elapsed time.Duration) string {
	return fmt.Sprintf("%d tokens at %.1f tokens/s", tokens, float64(tokens)/max(elapsed, time.Microsecond).Seconds())
}
