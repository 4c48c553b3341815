// Plot draws the first table of times in a page as bars, so that each figure is written down once:
//
//	go run ./test/bench/plot <docs/internals/performance.md >docs/images/speed.svg
package main

import (
	"fmt"
	"html"
	"io"
	"log"
	"os"
	"regexp"
	"strconv"
	"strings"
)

type bar struct {
	name    string
	seconds float64
}

type group struct {
	title string
	bars  []bar
}

func main() {
	page, err := io.ReadAll(os.Stdin)
	if err != nil {
		log.Fatal(err)
	}
	groups := read(string(page))
	if len(groups) == 0 {
		log.Fatal("the page has no table whose header starts with Work")
	}
	fmt.Print(draw(groups))
}

var (
	table = regexp.MustCompile(`(?m)^\| Work \|.*\n(\|.*\n)+`)
	time  = regexp.MustCompile(`^ *([0-9.]+) s\b`)
)

// read turns each row of the page's Markdown table of times into a group of bars, one for each cell that starts with a time in seconds.
func read(page string) (groups []group) {
	var header []string
	for row := range strings.Lines(table.FindString(page)) {
		cells := strings.Split(strings.ReplaceAll(row, "`", ""), "|")[1:]
		if header == nil {
			header = cells
		}
		g := group{title: strings.TrimSpace(cells[0])}
		for i, cell := range cells {
			if match := time.FindStringSubmatch(cell); match != nil {
				seconds, _ := strconv.ParseFloat(match[1], 64) // a malformed number gives a bar of length 0
				g.bars = append(g.bars, bar{strings.TrimSpace(header[i]), seconds})
			}
		}
		if len(g.bars) > 1 {
			groups = append(groups, g)
		}
	}
	return groups
}

// draw gives each group a scale of its own, on which its longest bar fills the width.
func draw(groups []group) string {
	const left, width, line = 100, 520, 20
	var body strings.Builder
	y := 0
	for _, g := range groups {
		y += line + 8
		fmt.Fprintf(&body, `<text x="10" y="%d" font-weight="bold">%s</text>`+"\n", y, html.EscapeString(g.title))
		longest := 0.0
		for _, b := range g.bars {
			longest = max(longest, b.seconds)
		}
		for i, b := range g.bars {
			y += line
			length, colour := width*b.seconds/longest, "#a9b1ba"
			if i == 0 {
				colour = "#1f6feb"
			}
			fmt.Fprintf(&body, `<text x="%d" y="%d" text-anchor="end">%s</text>`, left-8, y, html.EscapeString(b.name))
			fmt.Fprintf(&body, `<rect x="%d" y="%d" width="%.1f" height="14" fill="%s"/>`, left, y-12, length, colour)
			fmt.Fprintf(&body, `<text x="%.1f" y="%d">%g s</text>`+"\n", left+length+6, y, b.seconds)
		}
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13">`+"\n"+
		`<rect width="100%%" height="100%%" fill="white"/>`+"\n%s</svg>\n", left+width+70, y+line, &body)
}
