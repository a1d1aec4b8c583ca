package envdump

import "strings"

// word reads one shell word from text and, while a quote is open, from the
// lines that follow. If a quote is never closed it consumes no line.
func (r *reader) word(text string) (value, rest string, ok bool) {
	var w wordScanner
	for used := 0; ; used++ {
		if rest, done := w.scan(text); done {
			if used > 0 && withoutComment(" "+strings.TrimLeft(rest, ";")) != "" || used > 0 && !w.endsQuoted {
				return "", "", false // The two quotes belong to different values in the output of env.
			}
			r.lines = r.lines[used:]
			return w.value.String(), rest, true
		}
		if used == len(r.lines) || r.unclosed[w.quote] {
			r.unclosed[w.quote] = true
			return "", "", false
		}
		text = r.lines[used].text
		w.value.WriteByte('\n')
	}
}

// wordScanner removes the shell's quotes and escapes from one word.
type wordScanner struct {
	value      strings.Builder
	quote      byte // the open quote, or 0; '$' stands for $'...'
	endsQuoted bool
}

// scan reads one line of the word, and reports whether the word ends in it.
func (w *wordScanner) scan(text string) (rest string, done bool) {
	for i := 0; i < len(text); i++ {
		c, closes := text[i], false
		switch {
		case c == '\\' && i+1 < len(text) && w.escapes(text[i+1]):
			i++
			w.value.WriteByte(text[i])
		case w.quote == 0 && strings.HasPrefix(text[i:], "$'"):
			w.quote = '$'
			i++
		case w.quote == 0 && (c == '"' || c == '\''):
			w.quote = c
		case w.quote == 0 && (c == ' ' || c == '\t' || c == ';'):
			return text[i:], true
		case w.quote == '$' && c == '\'', w.quote != '$' && c == w.quote:
			w.quote, closes = 0, true
		default:
			w.value.WriteByte(c)
		}
		w.endsQuoted = closes
	}
	return "", w.quote == 0
}

func (w *wordScanner) escapes(next byte) bool {
	switch w.quote {
	case 0:
		return true
	case '"':
		return strings.IndexByte("\"\\$`", next) >= 0
	case '$':
		return next == '\'' || next == '\\'
	}
	return false
}
