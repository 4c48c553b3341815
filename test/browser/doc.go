// Package browser tests the page in headless Chromium, against real nodes. Without chromium on the PATH it skips.
package browser
