package view

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"slices"
	"strings"

	"github.com/gpuci/gpuci/internal/gpu/links"
	"github.com/gpuci/gpuci/internal/phrase"
	"github.com/gpuci/gpuci/internal/topology/placement"
	"github.com/gpuci/gpuci/internal/topology/ranks"
)

// The most that the picture shows, and its measures in pixels.
const (
	svgNodes = 64
	svgGPUs  = 32

	margin     = 16
	padding    = 10
	lineHeight = 18
	cardWidth  = 96
	cardGap    = 8
	arcHeight  = 34
	charWidth  = 7.3 // of the 12px monospace font
)

const svgStyle = `text{font:12px ui-monospace,Menlo,Consolas,monospace;fill:#1f2328}` +
	`.bold{font-weight:bold}.faint{fill:#656d76}.middle{text-anchor:middle}.error{fill:#cf222e}.warning{fill:#9a6700}` +
	`.node{fill:#f6f8fa;stroke:#d0d7de}.card{fill:#fff;stroke:#8c959f}.shared{fill:#ffebe9;stroke:#cf222e;stroke-width:2}` +
	`.nvlink{fill:none;stroke:#1a7f37;stroke-width:2}`

// picture is an SVG under construction. It grows downwards.
type picture struct {
	body     bytes.Buffer
	kinds    []ranks.Kind
	y, width int
}

// SVG draws the nodes, their GPUs and NVLinks, and on each GPU its rank with a
// coloured band for its group of every kind, first's on top.
func SVG(r *placement.Result, first ranks.Kind) []byte {
	others := slices.DeleteFunc(r.Layout.Busy(), func(k ranks.Kind) bool { return k.Name == first.Name })
	p := picture{kinds: append([]ranks.Kind{first}, others...), y: margin}
	p.line("bold", r.Layout.String()+cardNames(r))
	p.line("faint", "Bands of one name and number are one group. Green lines are NVLinks.")
	for _, node := range r.Nodes[:min(len(r.Nodes), svgNodes)] {
		p.node(node)
	}
	if more := len(r.Nodes) - svgNodes; more > 0 {
		p.line("faint", "and "+phrase.Plural(more, "more node"))
	}
	p.y += padding
	findings := r.Findings.Sorted()
	for _, f := range findings[:min(len(findings), drawnFindings)] {
		p.paragraph(string(f.Severity), fmt.Sprintf("%s [%s]: %s", f.Severity, f.Code, f.Message))
	}
	if more := len(findings) - drawnFindings; more > 0 {
		p.line("faint", "and "+phrase.Plural(more, "more finding"))
	}
	for _, advice := range r.Advice[:min(len(r.Advice), drawnFindings)] {
		p.paragraph("bold", "Better on "+phrase.List(nodeNames(advice.Nodes))+": "+advice.Setting())
	}
	width, height := p.width+margin, p.y+margin
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img">`+"\n"+
		`<title>%s</title>`+"\n"+`<style>%s</style>`+"\n"+`<rect width="100%%" height="100%%" fill="#fff"/>`+"\n%s</svg>\n",
		width, height, escape(r.Layout.String()), svgStyle, p.body.Bytes())
}

func (p *picture) line(class, text string) {
	p.text(margin, p.y, class, text)
	p.y, p.width = p.y+lineHeight, max(p.width, margin+int(float64(len(text))*charWidth+1))
}

// paragraph wraps text to the width that the picture already has.
func (p *picture) paragraph(class, text string) {
	columns, line := int(float64(p.width-margin)/charWidth), ""
	for _, word := range strings.Fields(text) {
		if line != "" && len(line)+1+len(word) > columns {
			p.line(class, line)
			line = ""
		}
		line = strings.TrimSpace(line + " " + word)
	}
	p.line(class, line)
}

// text writes one line whose box starts at top.
func (p *picture) text(x, top int, class, text string) {
	fmt.Fprintf(&p.body, `<text x="%d" y="%d" class="%s">%s</text>`+"\n", x, top+13, class, escape(text))
}

func (p *picture) node(node *placement.Node) {
	on, m := occupants(node, svgGPUs), node.Machine.Links
	cardHeight := (3+len(p.kinds))*lineHeight + 4
	top := p.y + padding
	cardsTop := top + padding/2 + lineHeight
	width, height := len(on)*(cardWidth+cardGap)-cardGap+2*padding, cardsTop-top+cardHeight+padding
	hasNVLink := m != nil && m.HasNVLink()
	if hasNVLink {
		height += arcHeight - padding/2
	}
	fmt.Fprintf(&p.body, `<rect class="node" x="%d" y="%d" width="%d" height="%d" rx="6"/>`+"\n", margin, top, max(width, 0), height)
	p.text(margin+padding, top+padding/3, "bold", node.Name)
	if hasNVLink {
		p.nvlinks(m, len(on), cardsTop+cardHeight)
	}
	for gpu, ranksOnGPU := range on {
		numa := ""
		if m != nil && gpu < len(m.GPUs) && len(m.GPUs[gpu].NUMA) > 0 {
			numa = "NUMA " + m.GPUs[gpu].NUMA.String()
		}
		p.card(gpu, cardsTop, cardHeight, numa, ranksOnGPU)
	}
	p.y, p.width = top+height, max(p.width, margin+width)
}

func cardLeft(gpu int) int { return margin + padding + gpu*(cardWidth+cardGap) }

func cardMiddle(gpu int) int { return cardLeft(gpu) + cardWidth/2 }

func (p *picture) card(gpu, top, height int, numa string, on []int) {
	class, label := "card", "idle"
	if len(on) == 1 {
		label = fmt.Sprint("rank ", on[0])
	} else if len(on) > 1 {
		class, label = "shared", cellText(on, p.kinds[0])
	}
	fmt.Fprintf(&p.body, `<rect class="%s" x="%d" y="%d" width="%d" height="%d" rx="4"/>`+"\n", class, cardLeft(gpu), top, cardWidth, height)
	p.text(cardMiddle(gpu), top+2, "middle faint", fmt.Sprint("GPU ", gpu))
	p.text(cardMiddle(gpu), top+lineHeight, "middle bold", label)
	for i, kind := range p.kinds {
		if len(on) != 1 {
			break
		}
		y, group := top+(2+i)*lineHeight+2, kind.Index(on[0])
		fmt.Fprintf(&p.body, `<rect x="%d" y="%d" width="%d" height="%d" rx="2" fill="%s"><title>%s group %s, local rank %d</title></rect>`+"\n",
			cardLeft(gpu)+3, y, cardWidth-6, lineHeight-1, colourOf(group).rgb, kind.Name, briefGroup(kind, on[0]), kind.LocalRank(on[0]))
		p.text(cardMiddle(gpu), y, "middle", fmt.Sprint(kind.Name, " ", group))
	}
	if numa != "" {
		p.text(cardMiddle(gpu), top+height-lineHeight-1, "middle faint", numa)
	}
}

// briefGroup lists a small group, and only names a large one.
func briefGroup(kind ranks.Kind, rank int) string {
	if kind.Size() > svgNodes {
		return fmt.Sprint("from rank ", kind.First(rank))
	}
	return brief(kind.Group(rank))
}

// nvlinks draws an arc for each link, or one bus where NVLink joins all pairs.
func (p *picture) nvlinks(m *links.Matrix, count, y int) {
	var arcs strings.Builder
	count = min(count, len(m.GPUs))
	linked := 0
	for a := range count {
		for b := a + 1; b < count; b++ {
			if link := m.Link(a, b); link.NVLinks() > 0 {
				linked++
				depth := arcHeight/2 + arcHeight*(b-a)/(count-1)
				fmt.Fprintf(&arcs, `<path class="nvlink" d="M%d %d Q%d %d %d %[2]d"><title>GPU %[6]d to GPU %d: %s</title></path>`+"\n",
					cardMiddle(a), y, (cardMiddle(a)+cardMiddle(b))/2, y+depth, cardMiddle(b), a, b, link)
			}
		}
	}
	if count <= 2 || linked < count*(count-1)/2 {
		p.body.WriteString(arcs.String())
		return
	}
	path := fmt.Sprintf("M%d %d H%d", cardMiddle(0), y+arcHeight/2, cardMiddle(count-1))
	for gpu := range count {
		path += fmt.Sprintf(" M%d %d v%d", cardMiddle(gpu), y, arcHeight/2)
	}
	fmt.Fprintf(&p.body, `<path class="nvlink" d="%s"><title>NVLink between all pairs</title></path>`+"\n", path)
}

func escape(text string) string {
	var out strings.Builder
	_ = xml.EscapeText(&out, []byte(text)) // A Builder cannot fail.
	return out.String()
}

// drawnFindings is how many findings the picture lists.
const drawnFindings = 5
