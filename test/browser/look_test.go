package browser

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/shuffled/shuffled/test/clustertest"
)

var screenshots = flag.String("screenshots", "", "a folder for pictures of each page: light and dark, wide and narrow")

func (b *tab) shoot() {
	if *screenshots == "" {
		return
	}
	earlier, _ := os.ReadDir(*screenshots)
	for _, width := range []int64{390, 1280} {
		for _, scheme := range []string{"dark", "light"} {
			b.do(chromedp.EmulateViewport(width, 800))
			media := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}
			_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, media)
			picture, also := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
			name := filepath.Join(*screenshots, fmt.Sprintf("%02d-%d-%s.png", len(earlier)/4, width, scheme))
			if err := errors.Join(err, also, os.WriteFile(name, picture, 0o644)); err != nil {
				b.t.Fatal(err)
			}
		}
	}
}

// BenchmarkPage reports how long the page of a real job with 10,000 tasks takes to open, at worst of five.
func BenchmarkPage(b *testing.B) {
	chromium(b)
	c := clustertest.Start(b, 3)
	c.Write("in", strings.Repeat("some words\n", 10_000))
	status := c.Job("submit", "wordcount", "-i", "in", "-o", "out", "--split-size", "11", "-r", "4")
	page := newTab(b, c)
	page.do(chromedp.Navigate(serveUI(b, c)))
	page.sees("#jobs", "succeeded")
	link, err := chromedp.Run(page.ctx, chromedp.Evaluate[string](`document.querySelector("#jobs a[href*='`+status.ID+`']").href`))
	if err != nil {
		b.Fatal(err)
	}
	var worst time.Duration
	for range 5 {
		began := time.Now()
		page.do(chromedp.Navigate(link))
		page.must(`document.querySelector("#timeline rect")`)
		worst = max(worst, time.Since(began))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(worst.Seconds(), "s")
	page.fitsAPhone()
}
