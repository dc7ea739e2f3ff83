// Command scan counts the matches of fourteen byte patterns in a file of any size, and lists where the first ones are.
// All the rules of scanner.yaml run in one dispatch.
//
//	go run ./examples/scan -n 5 disk.img
package main

//go:generate go tool kiln generate scanner.yaml

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/kiln/kiln/runtime/compute"
)

// names follows the order of the counts in scanner.yaml.
var names = [ScannerRules]string{"png", "jpeg", "gif", "pdf", "zip", "gzip", "elf", "pem", "url", "email", "date", "todo", "crlf", "nops"}

const (
	// pieceBytes is how much of a file is on the device at a time.
	pieceBytes = 8 << 20
	// overlap is more than any pattern's length, so that a match across the end of a piece is seen whole.
	overlap = 16
)

// matches is what one rule found. Matches may overlap.
type matches struct {
	count   int64
	offsets []int64
}

func main() {
	log.SetFlags(0)
	most := flag.Int("n", 3, "list up to this many offsets for each rule")
	flag.Parse()
	if flag.NArg() != 1 {
		log.Print("usage: scan [flags] FILE")
		flag.PrintDefaults()
		os.Exit(2)
	}
	if err := run(context.Background(), flag.Arg(0), *most, os.Stdout); err != nil {
		log.Fatal("scan: ", err)
	}
}

func run(ctx context.Context, path string, most int, stdout io.Writer) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	dev, err := compute.Open()
	if err != nil {
		return err
	}
	defer dev.Close()
	found, err := scan(ctx, dev, file, pieceBytes, most)
	if err != nil {
		return err
	}
	fmt.Fprintln(stdout, "rule     matches  first offsets")
	for rule, f := range found {
		fmt.Fprintf(stdout, "%-5s %10d", names[rule], f.count)
		for _, offset := range f.offsets {
			fmt.Fprintf(stdout, "  %#x", offset)
		}
		fmt.Fprintln(stdout)
	}
	return nil
}

// scan reads r in pieces, and keeps each rule's first offsets, up to most.
func scan(ctx context.Context, dev *compute.Device, r io.Reader, piece, most int) (found [ScannerRules]matches, err error) {
	m, err := NewScanner(dev, ScannerDims{})
	if err != nil {
		return found, err
	}
	defer m.Close()
	reader := bufio.NewReaderSize(r, piece+overlap)
	for start := int64(0); ; start += int64(piece) {
		data, err := reader.Peek(piece + overlap)
		if err != nil && err != io.EOF {
			return found, err
		}
		if len(data) == 0 {
			return found, nil
		}
		n := min(len(data), piece)
		counts, err := match(ctx, m, data, n)
		if err != nil {
			return found, err
		}
		for rule, count := range counts {
			f := &found[rule]
			offsets, err := locate(ctx, m, rule, min(int(count), most-len(f.offsets)))
			if err != nil {
				return found, err
			}
			f.count += int64(count)
			for _, offset := range offsets {
				f.offsets = append(f.offsets, start+int64(offset))
			}
		}
		reader.Discard(n)
	}
}

// match counts the matches that start in the first n bytes of data.
func match(ctx context.Context, m *Scanner, data []byte, n int) (counts [ScannerRules]int32, err error) {
	if err := m.Resize(ScannerDims{N: n, Length: len(data)}); err != nil {
		return counts, err
	}
	if err := m.Data.Write(data); err != nil {
		return counts, err
	}
	if err := m.Match(ctx); err != nil {
		return counts, err
	}
	err = m.Counts.Read(counts[:])
	return counts, err
}

// locate returns the offsets of a rule's first n matches in the last piece.
func locate(ctx context.Context, m *Scanner, rule, n int) ([]int32, error) {
	if n <= 0 {
		return nil, nil
	}
	m.Params.Rule = int32(rule)
	if err := m.Locate(ctx); err != nil {
		return nil, err
	}
	offsets := make([]int32, n)
	return offsets, m.Offsets.ReadAt(offsets, 0)
}
