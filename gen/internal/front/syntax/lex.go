package syntax

import (
	"fmt"
	"go/constant"
	"go/token"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A lexeme is a token of rule text. Words are IDENT, reserved or not, and the end of a line is SEMICOLON.
// The text of an ILLEGAL one is its error.
//
// go/scanner does not fit: it takes "<-", "--" and "type" for Go's, and knows no "#".
type lexeme struct {
	kind token.Token
	pos  token.Pos
	text string
}

var operators = func() map[string]token.Token {
	all := map[string]token.Token{}
	for op := token.ADD; op <= token.COLON; op++ {
		if op != token.ARROW && op != token.INC && op != token.DEC {
			all[op.String()] = op
		}
	}
	return all
}()

// foreign has what other languages spell differently.
var foreign = map[string]string{
	"\u00a0": noBreakHint,
	"//":     "// is not an operator or a comment: write / to divide or # to start a comment",
	"/*":     "/* is not a comment: write # to start one",
	"**":     "** is not an operator: write pow(x, y)",
	":=":     ":= is not an operator: write =",
	"~":      "~ is not an operator: write ^x to flip bits or !x to negate a bool",
	"?":      "? is not an operator: write select(condition, a, b)",
	"@":      "@ is not an operator: write a product as sum(a[i, k] * b[k, j] for k)",
	`"`:      "there are no strings: write a character as 'c', or declare a const {bytes: text}",
}

func lex(s scalar) []lexeme {
	all := make([]lexeme, 0, len(s.value)/2+2)
	for at := 0; at < len(s.value); {
		rest := s.value[at:]
		switch rest[0] {
		case ' ', '\t', '\r':
			at++
		case '#':
			comment, _, _ := strings.Cut(rest, "\n")
			if swallowsLine(s, at, at+len(comment)) {
				all = append(all, lexeme{token.ILLEGAL, s.at(at), "this comment swallows the next line" + joinedHint})
			}
			at += len(comment)
		default:
			kind, text, width := scan(rest)
			all = append(all, lexeme{kind, s.at(at), text})
			at += width
		}
	}
	return append(joinLines(all), lexeme{kind: token.EOF, pos: s.at(len(s.value))})
}

const joinedHint = "; YAML joins these lines into one, so start the text with |"

// swallowsLine reports whether YAML has folded a line of code into the comment from start to end.
func swallowsLine(s scalar, start, end int) bool {
	last := end - 1
	for isSpace(s.value[last]) {
		last--
	}
	line := s.file.Line(s.at(start))
	if s.file.Line(s.at(last)) == line {
		return false
	}
	for at := start; at <= last; at++ {
		if now := s.file.Line(s.at(at)); now != line && !isSpace(s.value[at]) {
			if s.value[at] != '#' {
				return true
			}
			line = now
		}
	}
	return false
}

// scan reads the token at the start of text.
func scan(text string) (kind token.Token, value string, width int) {
	first, size := utf8.DecodeRuneInString(text)
	switch {
	case first == '\n':
		return token.SEMICOLON, "\n", 1
	case isDigit(text[0]) || first == '.' && len(text) > 1 && isDigit(text[1]):
		return scanNumber(text)
	case wordWidth(text) > 0:
		width = wordWidth(text)
		for strings.HasPrefix(text[width:], ".") && wordWidth(text[width+1:]) > 0 {
			width += 1 + wordWidth(text[width+1:])
		}
		return token.IDENT, text[:width], width
	case first == '\'':
		return scanChar(text)
	}
	for width = min(3, len(text)); width > 0; width-- {
		if message, ok := foreign[text[:width]]; ok {
			return token.ILLEGAL, message, width
		}
		if op, ok := operators[text[:width]]; ok {
			return op, text[:width], width
		}
	}
	return token.ILLEGAL, fmt.Sprintf("unexpected character %#U", first), size
}

// wordWidth returns the length of the identifier at the start of text, or 0.
func wordWidth(text string) int {
	if first, _ := utf8.DecodeRuneInString(text); unicode.IsDigit(first) {
		return 0
	}
	return len(text) - len(strings.TrimLeftFunc(text, isWordRune))
}

func isDigit(b byte) bool    { return '0' <= b && b <= '9' }
func isWordRune(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }

func scanNumber(text string) (kind token.Token, value string, width int) {
	exponent := "eE"
	if strings.HasPrefix(text, "0x") || strings.HasPrefix(text, "0X") {
		exponent = "pP"
	}
	for width = 1; width < len(text); width++ {
		b := text[width]
		signed := (b == '+' || b == '-') && strings.IndexByte(exponent, text[width-1]) >= 0
		if !signed && b != '.' && (b >= utf8.RuneSelf || !isWordRune(rune(b))) {
			break
		}
	}
	value, kind = text[:width], token.INT
	if strings.ContainsAny(value, "."+exponent) {
		kind = token.FLOAT
	}
	switch {
	case width > maxLiteral:
		return token.ILLEGAL, fmt.Sprintf("this number is longer than the limit of %d characters", maxLiteral), width
	case kind == token.INT && width > 1 && value[0] == '0' && (isDigit(value[1]) || value[1] == '_'):
		return token.ILLEGAL, fmt.Sprintf("integer %s has a leading zero: drop it, or write 0o for octal", value), width
	case !isGoNumber(value, kind):
		return token.ILLEGAL, fmt.Sprintf("%s is not a valid number", value), width
	}
	return kind, value, width
}

func isGoNumber(text string, kind token.Token) bool {
	// math/big, behind go/constant, takes fractions and exponents in bases where Go has none.
	if kind == token.FLOAT && len(text) > 1 && text[0] == '0' {
		base := unicode.ToLower(rune(text[1]))
		if base == 'b' || base == 'o' || base == 'x' && !strings.ContainsAny(text, "pP") {
			return false
		}
	}
	return constant.MakeFromLiteral(text, kind, 0).Kind() != constant.Unknown
}

func scanChar(text string) (kind token.Token, value string, width int) {
	for width = 1; width < len(text) && text[width] != '\n'; width++ {
		switch text[width] {
		case '\\':
			width++
		case '\'':
			value = text[:width+1]
			if _, ok := charValue(value); ok {
				return token.CHAR, value, len(value)
			}
			return token.ILLEGAL, "a character literal holds one character; for text, declare a const {bytes: text}", len(value)
		}
	}
	return token.ILLEGAL, "this character literal is not closed", min(width, len(text))
}

// joinLines drops the line ends after which a statement goes on. A bracket that is never closed
// becomes an error, and does not swallow the statements after it.
func joinLines(all []lexeme) []lexeme {
	var open []int
	for i, l := range all {
		switch l.kind {
		case token.LPAREN, token.LBRACK:
			open = append(open, i)
		case token.RPAREN, token.RBRACK:
			open = open[:max(len(open)-1, 0)]
		}
	}
	for _, i := range open {
		all[i].kind, all[i].text = token.ILLEGAL, fmt.Sprintf("this %s is not closed", all[i].text)
	}
	kept, depth := all[:0], 0
	for _, l := range all {
		switch l.kind {
		case token.LPAREN, token.LBRACK:
			depth++
		case token.RPAREN, token.RBRACK:
			depth = max(depth-1, 0)
		}
		if l.text != "\n" || depth == 0 && len(kept) > 0 && !goesOn(kept[len(kept)-1].kind) {
			kept = append(kept, l)
		}
	}
	return kept
}

func goesOn(last token.Token) bool {
	return last.IsOperator() && last != token.RPAREN && last != token.RBRACK && last != token.RBRACE
}
