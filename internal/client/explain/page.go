package explain

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/sys/printable"
)

// A page has a column of labels on the left, and beside it lists of records that wrap at textWidth.
const (
	margin    = 16
	textWidth = 84
	rowLines  = 3
	// fieldWidth is the most that is shown of a key, a value or a line of input.
	fieldWidth = 60
)

type page struct{ strings.Builder }

func (p *page) heading(number int, stage, text string) {
	fmt.Fprintf(p, "%-*s%s\n", margin, fmt.Sprintf("%d %s", number, stage), text)
}

func (p *page) line(label, text string) {
	p.WriteString(strings.TrimRight(fmt.Sprintf("  %-*s %s", margin-3, label, text), " ") + "\n")
}

// list is records under a title, such as a map's records for one reducer.
type list struct {
	title string
	total int
	item  func(i int) string
}

// row writes lists side by side if they all fit on one line. Otherwise each gets an equal share of a few lines.
func (p *page) row(label string, lists ...list) {
	var texts []string
	var words [][]string
	for _, l := range lists {
		some := l.abridge(max(1, rowLines/len(lists))*textWidth - width(l.title) - 1)
		if l.title != "" {
			some = append([]string{l.title}, some...)
		}
		texts, words = append(texts, strings.Join(some, " ")), append(words, some)
	}
	if text := strings.Join(texts, "   "); width(text) <= textWidth {
		p.line(label, text)
		return
	}
	for _, some := range words {
		text := some[0]
		for _, word := range some[1:] {
			if width(text)+1+width(word) > textWidth {
				p.line(label, text)
				label, text = "", " "
			}
			text += " " + word
		}
		p.line(label, text)
		label = ""
	}
}

// abridge returns the first items that fit in so many columns, and at least one.
func (l list) abridge(room int) []string {
	if l.total == 0 {
		return []string{"nothing"}
	}
	const noteWidth = len("… 1000000 in all")
	room -= noteWidth
	var words []string
	for i := range l.total {
		word := l.item(i)
		if i == l.total-1 {
			room += noteWidth
		}
		if room -= width(word) + 1; word == "" || room < 0 && i > 0 {
			return append(words, fmt.Sprintf("… %d in all", l.total))
		}
		words = append(words, word)
	}
	return words
}

func width(text string) int { return utf8.RuneCountInString(text) }

// short makes a user's text safe to show, and cuts it to a limit.
func short(text string, limit int) string {
	text = printable.Line(text[:min(len(text), utf8.UTFMax*(limit+1))])
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:limit-1]) + "…"
	}
	return text
}

func field(show func([]byte) string, data []byte) string {
	if show == nil {
		return short(string(data), fieldWidth)
	}
	return short(show(data), fieldWidth)
}

func showRecord(code *task.Step, r record) string {
	key, value := field(code.ShowKey, r.key), field(code.ShowValue, r.value)
	if len(r.value) == 0 || value == "" {
		return "(" + key + ")"
	}
	return "(" + key + ", " + value + ")"
}

func recordList(title string, code *task.Step, records []record) list {
	return list{title, len(records), func(i int) string { return showRecord(code, records[i]) }}
}
