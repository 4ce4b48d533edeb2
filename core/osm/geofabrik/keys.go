package geofabrik

import (
	"path"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// keys are the folded texts by which a region is known.
type keys struct {
	id, path    string
	underParent string // "france/guyane"
	names       []string
}

// keysOf also knows "Ukraine (with Crimea)" as Ukraine, and "Polynésie
// française (French Polynesia)" by either half.
func keysOf(r *Region) keys {
	name, remark, _ := strings.Cut(r.Name, "(")
	k := keys{id: fold(r.ID), path: fold(r.Path), underParent: fold(r.Parent + "/" + path.Base(r.ID))}
	k.names = []string{fold(path.Base(r.ID)), fold(r.Name), fold(name)}
	if remark = strings.TrimPrefix(remark, "a.k.a. "); remark != "" {
		k.names = append(k.names, fold(remark))
	}
	return k
}

// spellings are the letters that Unicode does not take apart, and "&".
var spellings = strings.NewReplacer("ß", "ss", "ł", "l", "ø", "o", "æ", "ae", "œ", "oe", "đ", "d", "ı", "i", "&", " and ")

// fold leaves lower-case words without accents, one space or slash apart.
func fold(text string) string {
	text = strings.Map(func(c rune) rune {
		switch {
		case unicode.Is(unicode.Mn, c):
			return -1
		case unicode.IsLetter(c) || unicode.IsDigit(c) || c == '/':
			return c
		}
		return ' '
	}, spellings.Replace(strings.ToLower(norm.NFKD.String(text))))
	steps := strings.Split(text, "/")
	for n, step := range steps {
		steps[n] = strings.Join(strings.Fields(step), " ")
	}
	return strings.Join(steps, "/")
}
