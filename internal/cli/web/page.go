package web

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/printable"
)

var (
	//go:embed assets/*.html
	layouts embed.FS
	//go:embed assets/page.css
	style string
	//go:embed assets/live.js
	script string
)

// page is the data of the templates. Only one of its views is set, and that selects the page.
type page struct {
	Title string
	// Base is the path of the list of jobs. It is empty in a report, which links to nothing.
	Base string
	// Live says that the page may still change.
	Live    bool
	Cluster spec.Cluster

	Trouble string
	// Unsent says that the cluster has not yet accepted a request to cancel the job. The page's script repeats the request.
	Unsent  bool
	Nodes   *nodesView
	Jobs    *jobsView
	Job     *jobView
	Attempt *attemptView
}

// Leader is the name of the node that leads, if one does.
func (p *page) Leader() string {
	for _, node := range p.Cluster.Nodes {
		if node.Leader {
			return node.Name
		}
	}
	return ""
}

func (p *page) render(w io.Writer) error { return templates().ExecuteTemplate(w, "page", p) }

// templates are parsed on first use, so that they do not slow the start of every worker process.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"style":        func() template.CSS { return template.CSS(style) },
		"script":       func() template.JS { return template.JS(script) },
		"reportPolicy": reportPolicy,

		// All text from users passes through one of these two, which escape control characters. The templates escape HTML.
		"line": printable.Line,
		"text": printable.Text,

		"number":   func(n int) string { return humanize.Comma(int64(n)) },
		"comma":    humanize.Comma,
		"count":    printable.Count[int],
		"size":     size,
		"duration": printable.Duration,
		"elapsed":  printable.Elapsed,
		"clock":    func(t time.Time) string { return t.Local().Format("2 Jan 15:04:05 MST") },
		"percent":  percent,
	}).ParseFS(layouts, "assets/*.html"))
})

// reportPolicy is a report's Content-Security-Policy. It allows the page's own style, but no script and no request.
func reportPolicy() string {
	return "default-src 'none'; base-uri 'none'; img-src data:; style-src " + digest(style)
}

func livePolicy() string {
	return reportPolicy() + "; script-src " + digest(script) + "; connect-src 'self'; form-action 'self'; frame-ancestors 'none'"
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

func size(bytes int64) string { return spec.Size(max(0, bytes)).String() }

func percent(share float64) string { return fmt.Sprint(printable.Percent(share), "%") }

// widthShare is a fraction of a chart's width. Charts are laid out in fractions, so they fit any screen without scaling their text.
type widthShare float64

func (a widthShare) String() string { return fmt.Sprintf("%.2f%%", 100*float64(a)) }

// link is one of several choices, such as filters. One without a URL is shown as disabled.
type link struct {
	Label, URL string
	Current    bool
}

// fact is a figure at the top of a page.
type fact struct{ Label, Value, Note string }
