package phrase

import (
	"strings"
	"testing"
)

func TestPhrases(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{Printable(`//a:b "c" 卷积`), `//a:b "c" 卷积`},
		{Printable(""), `""`},
		{Printable("a\nb\x1b[2J"), `"a\nb\x1b[2J"`},
		{Printable("a\u202eb"), `"a\u202eb"`},
		{Printable("a\x9b"), `"a\x9b"`},
		{List(strings.Fields("a b c d e")), "a, b, c, d, e"},
		{List(strings.Fields("a b c d e f g")), "a, b, c, d, e and 2 more"},
		{Plural(0, "card"), "0 cards"},
		{Plural(1, "card"), "1 card"},
		{Plural(2, "process"), "2 processes"},
	} {
		if c.got != c.want {
			t.Errorf("got %s, want %s", c.got, c.want)
		}
	}
}
