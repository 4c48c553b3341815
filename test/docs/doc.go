// Package docs tests the manual: it follows the README and the getting-started page as a reader would,
// and checks every page's links.
//
// On those two pages, a block of sh is typed into one bash, and a block of text right after it is what that must print.
// A block after "Save this as `NAME`:" becomes that file. Any other code must be an excerpt of the files
// that the paragraph before it links to.
package docs
