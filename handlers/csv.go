package handlers

import "regexp"

// formula finds where a spreadsheet would begin one. In many countries a semicolon parts the cells.
var formula = regexp.MustCompile(`(^|;)( *"?[=+\-@\t\r\n])`)

// cell keeps a spreadsheet from taking text for a formula.
func cell(text string) string { return formula.ReplaceAllString(text, "$1'$2") }
