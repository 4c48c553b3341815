package browser

import (
	"bufio"
	"context"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/shuffled/shuffled/test/clustertest"
)

// tab is a browser's one tab. Anything on its console fails the test.
type tab struct {
	t   testing.TB
	c   *clustertest.Cluster
	ctx context.Context
}

func chromium(t testing.TB) string {
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("there is no chromium on the PATH")
	}
	return path
}

func newTab(t testing.TB, c *clustertest.Cluster) *tab {
	ctx, stop := context.WithTimeout(context.Background(), 5*time.Minute)
	ctx, quit := chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(chromium(t)), chromedp.DisableGPU, chromedp.WSURLReadTimeout(2*time.Minute),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		// The browser's own look-ups stay on this machine too.
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	ctx, closeTab := chromedp.NewContext(ctx)
	console, read := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(read)
		for message, err := range console {
			if err != nil {
				return
			}
			t.Errorf("on the console: %v", message)
		}
	}()
	t.Cleanup(func() {
		closeTab()
		<-read
		quit()
		stop()
	})
	return &tab{t, c, ctx}
}

// serveUI starts `shuffled ui`, and returns its first link.
func serveUI(t testing.TB, c *clustertest.Cluster, flags ...string) string {
	ui := c.Command(append([]string{"ui"}, flags...)...)
	links, err := ui.StdoutPipe()
	if err == nil {
		err = ui.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = ui.Process.Kill()
		_ = ui.Wait()
	})
	link, err := bufio.NewReader(links).ReadString('\n')
	if err != nil {
		t.Fatalf("shuffled ui printed no link: %v", err)
	}
	return strings.TrimSpace(link)
}

func (b *tab) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, actions...); err != nil {
		b.t.Fatal(err)
	}
}

// holds is false too while one page gives way to the next.
func (b *tab) holds(condition string) bool {
	met, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`document.readyState === "complete" && Boolean(`+condition+`)`))
	return met && err == nil
}

func (b *tab) must(condition string) {
	b.t.Helper()
	if !b.holds(condition) {
		b.t.Fatalf("not true in the page: %s", condition)
	}
}

// sees waits until an element holds a text.
func (b *tab) sees(selector, text string) {
	b.t.Helper()
	condition := fmt.Sprintf(`[...document.querySelectorAll(%q)].some(e => e.textContent.includes(%q))`, selector, text)
	b.c.Until(fmt.Sprintf("%s shows %q", selector, text), func() bool {
		time.Sleep(100 * time.Millisecond)
		return b.holds(condition)
	})
}

// reach presses Tab until the control with that text has the focus.
func (b *tab) reach(text string) {
	b.t.Helper()
	for range 60 {
		b.do(chromedp.KeyEvent(kb.Tab))
		if b.holds(fmt.Sprintf(`document.activeElement.matches("a, button, summary") && document.activeElement.textContent.includes(%q)`, text)) {
			return
		}
	}
	b.t.Fatalf("the Tab key never reaches %q", text)
}

// press works a control by keyboard alone.
func (b *tab) press(text string) {
	b.t.Helper()
	b.reach(text)
	b.do(chromedp.KeyEvent(kb.Enter))
}

// overprinted is true if two labels of the pictures overlap, or if a label leaves the screen.
const overprinted = `[...document.querySelectorAll(".flow :is(text, b, span), .grid text, .node > span")]
	.map(label => label.getBoundingClientRect())
	.some((a, i, all) => a.left < 0 || a.right > innerWidth ||
		all.slice(i + 1).some(b => a.left < b.right && b.left < a.right && a.top + 1 < b.bottom && b.top + 1 < a.bottom))`

func (b *tab) fitsAPhone() {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(390, 800))
	b.must(`document.documentElement.scrollWidth <= innerWidth`)
	b.must("!" + overprinted)
	b.shoot()
	b.do(chromedp.EmulateViewport(1280, 800))
}

// showsTheEndOf checks that a log is longer than its box, and that the box shows its last line.
func (b *tab) showsTheEndOf(selector string) {
	b.t.Helper()
	b.must(fmt.Sprintf(`(box => {
		const text = document.createRange();
		text.selectNodeContents(box);
		const all = text.getBoundingClientRect(), shown = box.getBoundingClientRect();
		return all.top < shown.top && all.bottom <= shown.bottom;
	})(document.querySelector(%q))`, selector))
}
