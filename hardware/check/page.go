package check

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// page is Markdown that also reads well as plain text. It escapes the text that it is given.
type page struct{ text strings.Builder }

var markup = strings.NewReplacer(`\`, `\\`, "|", `\|`, "<", `\<`, "`", "\\`", "*", `\*`, "](", `]\(`)

func inline(text string) string { return markup.Replace(strings.Join(strings.Fields(text), " ")) }

func (p *page) heading(level, title string) { fmt.Fprintf(&p.text, "%s %s\n\n", level, inline(title)) }

func (p *page) paragraph(format string, args ...any) {
	p.text.WriteString(inline(fmt.Sprintf(format, args...)) + "\n\n")
}

func (p *page) list(items []string) {
	for _, item := range items {
		p.text.WriteString("- " + inline(item) + "\n")
	}
	if len(items) > 0 {
		p.text.WriteByte('\n')
	}
}

// code adds a program's output, indented so that nothing in it can end the block.
func (p *page) code(text string) {
	if text = strings.TrimRight(text, " \r\n"); text != "" {
		p.text.WriteString("    " + strings.NewReplacer("\n", "\n    ", "\r", "").Replace(text) + "\n\n")
	}
}

// table takes the headings as its first row, and adds nothing if there is no other.
func (p *page) table(rows [][]string) {
	const widest = 60 // A longer cell is not worth padding every other for.
	if len(rows) < 2 {
		return
	}
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], min(widest, utf8.RuneCountInString(inline(cell))))
		}
	}
	for n, row := range rows {
		for i, cell := range row {
			fmt.Fprintf(&p.text, "| %-*s ", widths[i], inline(cell))
		}
		p.text.WriteString("|\n")
		if n == 0 {
			for _, width := range widths {
				p.text.WriteString("|" + strings.Repeat("-", width+2))
			}
			p.text.WriteString("|\n")
		}
	}
	p.text.WriteByte('\n')
}
