package datafile

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// parseJSON checks the syntax of text. It also takes the bare NaN and Infinity that Python writes, and returns them as strings.
func parseJSON(text string) (json.RawMessage, error) {
	quoted, quotes := quoteNonFinite(text)
	var document json.RawMessage
	err := json.Unmarshal(quoted, &document)
	syntax, ok := errors.AsType[*json.SyntaxError](err)
	if !ok {
		return document, err
	}
	at := int(syntax.Offset) - 1
	added, _ := slices.BinarySearch(quotes, at)
	return nil, explainSyntax(text, min(max(at-added, 0), len(text)), err)
}

// quoteNonFinite returns text with those words in quotes, and the offsets in the result of the quotes that it added.
func quoteNonFinite(text string) (quoted []byte, quotes []int) {
	quoted = make([]byte, 0, len(text))
	for text != "" {
		length := 1
		switch word := nonFiniteAt(text); {
		case word != "":
			quotes = append(quotes, len(quoted), len(quoted)+1+len(word))
			quoted, text = append(quoted, `"`+word+`"`...), text[len(word):]
			continue
		case text[0] == '"':
			length = stringLength(text)
		}
		quoted, text = append(quoted, text[:length]...), text[length:]
	}
	return quoted, quotes
}

// nonFiniteAt returns the word for a float that is not finite with which text starts, if any.
func nonFiniteAt(text string) string {
	for _, word := range [...]string{"NaN", "Infinity", "-Infinity"} {
		if text[0] == word[0] && strings.HasPrefix(text, word) {
			return word
		}
	}
	return ""
}

// stringLength returns the length of the string with which text starts, quotes included.
func stringLength(text string) int {
	for at := 1; at < len(text); at++ {
		switch text[at] {
		case '\\':
			at++
		case '"':
			return at + 1
		}
	}
	return len(text)
}

func explainSyntax(text string, at int, err error) error {
	if strings.TrimSpace(text) == "" {
		return errors.New("it is empty, want a JSON object")
	}
	before, hint := text[:at], ""
	switch rest := text[at:]; {
	case strings.HasPrefix(rest, "Inf") || strings.HasPrefix(rest, "inf") || strings.HasSuffix(before, "n") && strings.HasPrefix(rest, "an"):
		hint = "; write NaN, Infinity or -Infinity"
	case strings.HasPrefix(err.Error(), "unexpected end"):
		hint = "; is the file cut off?"
	case strings.HasSuffix(strings.TrimSpace(before), ",") && strings.IndexAny(rest, "]}") == 0:
		hint = "; JSON allows no comma after the last item"
	case strings.HasPrefix(rest, "/"):
		hint = "; JSON has no comments"
	}
	return fmt.Errorf("line %d, column %d: %w%s", 1+strings.Count(before, "\n"), at-strings.LastIndexByte(before, '\n'), err, hint)
}
