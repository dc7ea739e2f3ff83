package syntax

import (
	"errors"
	"fmt"
	"go/token"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/kiln/kiln/gen/internal/front/diag"
	"github.com/kiln/kiln/internal/textfile"
)

// The limits on a spec. docs/limits.md lists them.
const (
	// MaxSize bounds the bytes of a spec, and those of its text with every alias written out.
	MaxSize = 1 << 20
	// MaxNesting bounds the levels of YAML, of brackets and of loops.
	MaxNesting = 200
	// MaxErrors bounds the errors that one pass reports.
	MaxErrors = 100
	// MaxRank bounds the axes of an array.
	MaxRank = 8

	maxWorkgroup = 1024
	maxIndexes   = 32
	maxTargets   = 256
	maxLiteral   = 1000
	maxName      = 200
)

// A reader turns YAML nodes into a File.
type reader struct {
	src  *source
	file *File
	errs diag.List
	// faults counts errors, also those past MaxErrors.
	faults int
	// padded counts the elements of tables of bytes.
	padded int
}

func (r *reader) errorf(pos token.Pos, format string, args ...any) {
	switch r.faults++; {
	case r.faults <= MaxErrors:
		r.errs.Addf(r.src.file.Position(pos), format, args...)
	case r.faults == MaxErrors+1:
		r.errs.Addf(r.src.file.Position(pos), "too many errors")
	}
}

func (r *reader) errorAt(n *yaml.Node, format string, args ...any) {
	r.errorf(r.src.pos(n), format, args...)
}

// Parse reads a spec, and adds it to files. The result is nil if too little of it parsed to be worth checking.
func Parse(files *token.FileSet, filename string, data []byte) (*File, diag.List) {
	return parse(files, filename, data, (*reader).spec)
}

// ParseImport is Parse for a file that a spec imports.
func ParseImport(files *token.FileSet, filename string, data []byte) (*File, diag.List) {
	return parse(files, filename, data, (*reader).imported)
}

func parse(files *token.FileSet, filename string, data []byte, read func(*reader, *yaml.Node) bool) (*File, diag.List) {
	start := token.Position{Filename: filename, Line: 1, Column: 1}
	if len(data) > MaxSize {
		return nil, diag.List{{Pos: start, Msg: fmt.Sprintf("the spec is larger than the limit of %d bytes", MaxSize)}}
	}
	text := textfile.Decode(data)
	if strings.TrimSpace(text) == "" {
		return nil, diag.List{{Pos: start, Msg: emptySpec}}
	}
	src := newSource(files, filename, text)
	r := &reader{src: src, file: &File{Source: src.file}}
	root := r.document()
	if root == nil {
		return nil, r.errs
	}
	r.file.Size = max(len(data), r.measure(root, 0, map[*yaml.Node]extent{}).bytes)
	if r.faults > 0 || !read(r, root) {
		return nil, r.errs
	}
	return r.file, r.errs
}

const emptySpec = "the spec is empty: it needs buffers and rules"

// document returns the root of the only YAML document, or nil.
func (r *reader) document() *yaml.Node {
	// YAML ends a line at these and editors do not, so positions would be wrong.
	if at := strings.IndexAny(r.src.text, "\u0085\u2028\u2029"); at >= 0 {
		r.errorf(r.src.file.Pos(at), "this is a Unicode line separator: replace it with an ordinary line break")
		return nil
	}
	var first, second yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(r.src.text))
	err := decoder.Decode(&first)
	if err == nil {
		if err = decoder.Decode(&second); errors.Is(err, io.EOF) {
			return first.Content[0]
		}
	}
	switch {
	case err == nil:
		r.errorAt(&second, "a second YAML document starts here; a spec is one document")
	case errors.Is(err, io.EOF):
		r.errorf(r.src.file.Pos(0), emptySpec)
	default:
		r.yamlError(err)
	}
	return nil
}

const tagHint = "YAML reads a leading ! as a tag, and tags are not allowed: put the text in quotes"

// yamlHints explain a YAML error by the look of its line.
var yamlHints = []struct {
	line *regexp.Regexp
	hint string
}{
	{regexp.MustCompile(`^ *\t`), "indent with spaces, not tabs"},
	{regexp.MustCompile(`:\s+!`), tagHint},
	{regexp.MustCompile(`(\{|[:-]\s+\[).*\w\[`), "inside { } or [ ], put text that has brackets or commas in quotes"},
	{regexp.MustCompile(`^\s*[^\s:#][^:#]*=`), "statements on several lines go after |, all with the same indentation"},
}

const noBreakHint = "this is a no-break space (U+00A0): replace it with an ordinary one"

var noBreakSpace = regexp.MustCompile(`(?m)^([^#\n]*:| *-?)\x{a0}`)

func (r *reader) yamlError(err error) {
	bad, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		r.errorf(r.src.file.Pos(0), "invalid YAML: %v", err)
		return
	}
	if bad.Stage == yaml.ReaderStage {
		// These errors have no line, but the offset of the byte at fault.
		at := min(bad.Mark.Index, len(r.src.text))
		r.errorf(r.src.file.Pos(at), "invalid YAML: %s; save the file as UTF-8 text", bad.Message)
		return
	}
	message := bad.Message
	if context := bad.ContextMark; context.Line > 0 && context.Line != bad.Mark.Line {
		message += fmt.Sprintf(" %s that starts on line %d", bad.ContextMsg, context.Line)
	}
	at := 0
	if bad.Mark.Line > 0 {
		at = r.src.offset(bad.Mark.Line, bad.Mark.Column)
	}
	// It looks like a space, and YAML stumbles only later.
	if found := noBreakSpace.FindStringIndex(r.src.text[:r.src.lineEnd(at)]); found != nil {
		r.errorf(r.src.file.Pos(found[1]-len("\u00a0")), "invalid YAML: %s", noBreakHint)
		return
	}
	pos := r.src.file.Pos(at)
	line, _ := r.src.line(r.src.file.Line(pos))
	for _, h := range yamlHints {
		if h.line.MatchString(line) {
			message += "; " + h.hint
			break
		}
	}
	r.errorf(pos, "invalid YAML: %s", message)
}

// An extent is the size and the depth of a node with its aliases written out.
type extent struct{ bytes, depth int }

// measure refuses tags, and aliases that are cyclic or expand too far, so that later walks need no care.
// anchors has the anchored nodes that have ended.
func (r *reader) measure(n *yaml.Node, depth int, anchors map[*yaml.Node]extent) extent {
	size, faults := extent{bytes: max(len(n.Value), 1)}, r.faults
	if n.Kind == yaml.AliasNode {
		var ended bool
		if size, ended = anchors[n.Alias]; !ended {
			r.errorAt(n, "alias *%s is cyclic: it stands inside its own anchor", n.Value)
		}
	} else if n.Style&yaml.TaggedStyle != 0 || n.Kind == yaml.ScalarNode && strings.HasPrefix(r.src.text[r.src.content(n):], "!") {
		r.errorAt(n, tagHint)
	}
	if depth+size.depth > MaxNesting {
		r.errorAt(n, "this is nested deeper than the limit of %d levels", MaxNesting)
		return extent{}
	}
	for _, child := range n.Content {
		inner := r.measure(child, depth+1, anchors)
		size = extent{size.bytes + inner.bytes, max(size.depth, inner.depth+1)}
		if size.bytes > MaxSize {
			if r.faults == faults {
				r.errorAt(child, "with its aliases written out, the spec is larger than the limit of %d bytes", MaxSize)
			}
			size = extent{}
			break
		}
	}
	if n.Anchor != "" {
		anchors[n] = size
	}
	return size
}
