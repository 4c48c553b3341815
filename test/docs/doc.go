// Package docs tests the manual: it follows the README, the getting-started page and the pages on tables as a reader would,
// and checks every page's links.
//
// On those pages, a block of sh is typed into one bash, and a block of text right after it is what that must print.
// A block after "Save this as `NAME`:" becomes that file. Any other code must be an excerpt of the files
// that the paragraph before it links to.
package docs
