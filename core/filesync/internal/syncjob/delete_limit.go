package syncjob

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"freshet/core/fault"
	"freshet/core/units"
)

// DeleteLimit is the most that a mirror may delete: a number of files, or a percentage of
// those at the destination. Empty stands for a tenth.
type DeleteLimit string

var (
	countLimit      = regexp.MustCompile(`^(\d{1,15}|\d{1,3}(,\d{3}){1,4})$`)
	percentageLimit = regexp.MustCompile(`^0*(100(\.0+)?|\d{1,2}(\.\d{1,6})?)%$`)
)

// ParseDeleteLimit reads one such as 500 or 25%.
func ParseDeleteLimit(typed string) (DeleteLimit, error) {
	text := strings.Join(strings.Fields(typed), "")
	if text != "" && !countLimit.MatchString(text) && !percentageLimit.MatchString(text) {
		return "", fault.Field("maxDelete", "must be a number of files such as 500, or a share up to 100%% such as 25%%, not %.40q", typed)
	}
	return DeleteLimit(strings.ReplaceAll(text, ",", "")), nil
}

// String returns the limit that holds.
func (l DeleteLimit) String() string { return cmp.Or(string(l), "10%") }

func (l DeleteLimit) allows(extra, there int64) bool {
	text, isShare := strings.CutSuffix(l.String(), "%")
	limit, _ := strconv.ParseFloat(text, 64) // what is not a number allows nothing
	if isShare {
		return 100*float64(extra) <= limit*float64(there)
	}
	return float64(extra) <= limit
}

// CheckDeletions returns a permanent error if a mirror would delete too much.
func (j Job) CheckDeletions() error {
	if j.MaxDelete.allows(j.Files.Extra, j.Files.There) {
		return nil
	}
	return Failf("the mirror would delete %s of the %s at the destination, and the limit is %s, so nothing was changed; if the source is right, set maxDelete to %d or more",
		humanize.Comma(j.Files.Extra), units.Counted(j.Files.There, "file"), j.MaxDelete, j.Files.Extra)
}
