package handlers

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"freshet/core/extract"
	"freshet/core/fault"
	"freshet/core/osm/area"
	"freshet/core/osm/filter"
	"freshet/views"
)

// A text up to this size is shown in the form again as it was typed.
const maxShownCoverage = 1 << 20

// formValues returns the fields of the Edit form as they stand for a task.
func formValues(s extract.Settings) fields {
	var expires, interval, margin string
	if !s.Expires.IsZero() {
		expires = strings.TrimSuffix(s.Expires.Format(time.RFC3339Nano), "T00:00:00Z")
	}
	if s.Interval > 0 {
		interval = strconv.FormatInt(int64(s.Interval.Seconds()), 10)
	}
	if s.Margin > 0 {
		margin = strconv.Itoa(s.Margin)
	}
	return fields{
		"coverage": &s.Coverage, "expirationDate": &expires, "updateInterval": &interval, "strategy": new(string(s.Strategy)), "store": &s.Store,
		"private": new(strconv.FormatBool(s.Private)), "owner": &s.Owner,
		"sources": new(strings.Join(s.NamedSources.IDs(), ", ")), "margin": &margin,
		"filter": new(joinFilter(strings.Split(s.Filter, "\n"))), "formats": new(strings.ReplaceAll(s.Formats, ",", "\n")),
	}
}

// splitFilter parts the themes, which have check boxes, from the other lines.
func splitFilter(lines []string) (themes, expressions []string) {
	for _, theme := range filter.Themes {
		if slices.Contains(lines, theme.Name) {
			themes = append(themes, theme.Name)
		}
	}
	return themes, slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return line == "" || slices.Contains(themes, line) })
}

// joinFilter orders a filter as the form does, so that an untouched one compares equal.
func joinFilter(lines []string) string {
	themes, expressions := splitFilter(lines)
	return strings.Join(append(themes, expressions...), "\n")
}

// mergeThemes makes one filter of the form's check boxes and its text.
func mergeThemes(f fields) error {
	if f["themes"] == nil && f["filter"] == nil {
		return nil
	}
	themes, themesErr := f.list("themes")
	expressions, err := f.list("filter")
	f["filter"] = new(joinFilter(append(themes, expressions...)))
	delete(f, "themes")
	return cmp.Or(themesErr, err)
}

// settleCoverage leaves in the field coverage a text that the form can show and send again,
// since a page cannot fill in a file. A chosen place wins over a file, and that over the text.
func settleCoverage(f fields, fileChosen bool) error {
	file := *cmp.Or(f["file"], new(""))
	delete(f, "file")
	switch {
	case f.text("region") != "":
		f["coverage"], f["q"] = f["region"], nil
	case fileChosen || file != "":
		if f["q"] = nil; strings.TrimSpace(file) == "" {
			return fault.Field("coverage", "the file is empty")
		}
		return setOutline(f, file)
	case len(f.text("coverage")) > maxShownCoverage:
		text := *f["coverage"]
		f["coverage"] = new("")
		return setOutline(f, text)
	}
	return nil
}

// setOutline puts the outline of a file into the form as WKT.
func setOutline(f fields, content string) error {
	c, err := extract.ParseCoverage(content)
	if err != nil {
		return err
	}
	if c.Outline == nil { // any short text would pass for the name of a region
		return fault.Field("coverage", "%w", area.ErrNoGeometry)
	}
	content = c.Outline.String()
	f["coverage"], f[views.SimplifiedField] = &content, new(simplifiedNote(content, c.Simplified))
	return nil
}

// simplifiedNote is a hidden field's value. It keeps the metres by which an outline was
// simplified for as long as the form holds the same text.
func simplifiedNote(coverage string, metres float64) string {
	return fmt.Sprint(digest(coverage), " ", metres)
}

// restoreSimplified tells a request what the form's note says of its outline.
func restoreSimplified(f fields, c *extract.Coverage) {
	text, same := strings.CutPrefix(f.text(views.SimplifiedField), digest(f.text("coverage"))+" ")
	const earthsGirth = 40e6 // no true figure is larger, and this refuses NaN and infinity
	if metres, err := strconv.ParseFloat(text, 64); c != nil && same && err == nil && metres > 0 && metres < earthsGirth {
		c.Simplified += metres
	}
}
