package console_test

import (
	"fmt"
	"strings"
	"testing"

	"moot/node/api/console"
)

// outline writes elements as {tag href|content}.
func outline(elements []console.Element) string {
	var out strings.Builder
	for _, e := range elements {
		inner := e.Text + outline(e.Children)
		switch {
		case e.Tag == "":
			out.WriteString(inner)
		case e.Href != "":
			fmt.Fprintf(&out, "{%s %s|%s}", e.Tag, e.Href, inner)
		default:
			fmt.Fprintf(&out, "{%s|%s}", e.Tag, inner)
		}
	}
	return out.String()
}

func TestMarkdown(t *testing.T) {
	for written, want := range map[string]string{
		"# T\r\n*a* **b** ~~c~~ `<d>`\r\ne":  "{h3|T}{p|{em|a} {strong|b} {del|c} {code|<d>}\ne}",
		"- a\n- b\n\n> c\n\n```go\nx\n```":   "{ul|{li|a}{li|b}}{blockquote|{p|c}}{pre|x\n}",
		"|a|b|\n|-|-|\n|1|2|":                "{table|{tr|{th|a}{th|b}}{tr|{td|1}{td|2}}}",
		"<script>x</script> <!-- hidden -->": "{p|<script>x</script> <!-- hidden -->}",
		"[hidden]: http://h.test":            "{p|[hidden]: http://h.test}",
		"[a](https://h.test/x 'hidden')":     "{p|{a https://h.test/x|a}{small| (https://h.test/x hidden)}}",
		"[http://h.test](http://h.test)":     "{p|{a http://h.test|http://h.test}}",
		"![a](http://h.test/i.png)":          "{p|{small|image: }{a http://h.test/i.png|a}{small| (http://h.test/i.png)}}",
		"[a](javascript:x)":                  "{p|a{small| (javascript:x)}}",
		"[a](java&#115;cript:x)":             "{p|a{small| (javascript:x)}}",
		"[a](#/inbox) [b](//h.test)":         "{p|a{small| (#/inbox)} b{small| (//h.test)}}",
		"[a](http://good.test@h.test)":       "{p|a{small| (http://good.test@h.test)}}",
		"a\u202eb&#x202e;c\x1b":              "{p|a\ufffdb\ufffdc\ufffd}",
	} {
		if got := outline(console.Markdown(written).Children); got != want {
			t.Errorf("%q:\n got %q\nwant %q", written, got, want)
		}
	}
}

func depth(e console.Element) (deepest int) {
	for _, child := range e.Children {
		deepest = max(deepest, depth(child))
	}
	return deepest + 1
}

func TestMarkdownStaysShallow(t *testing.T) {
	for _, written := range []string{
		strings.Repeat(">", 65535) + "x",
		strings.Repeat("- ", 30000) + "x",
		strings.Repeat("*a ", 200) + "x" + strings.Repeat(" a*", 200),
	} {
		laidOut := console.Markdown(written)
		if got := depth(laidOut); got > 60 || !strings.Contains(outline(laidOut.Children), "x") {
			t.Errorf("%.12s… is %d deep, or has lost its text", written, got)
		}
	}
}
