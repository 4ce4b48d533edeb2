package osm

// fourDigits has the text of each number below 10,000, with leading zeros.
var fourDigits = func() (texts [10_000][4]byte) {
	for n := range texts {
		texts[n] = [4]byte{'0' + byte(n/1000), '0' + byte(n/100%10), '0' + byte(n/10%10), '0' + byte(n%10)}
	}
	return texts
}()

// AppendDegrees appends a coordinate in degrees, with no trailing zeros. It works from a
// table, since coordinates are most of a GeoJSON file.
func AppendDegrees(dst []byte, coordinate int32) []byte {
	units := uint32(coordinate)
	if coordinate < 0 {
		dst, units = append(dst, '-'), -units
	}
	whole, fraction := units/Degree, units%Degree
	w, high, low := &fourDigits[whole], &fourDigits[fraction/10_000], &fourDigits[fraction%10_000]
	if whole >= 100 {
		dst = append(dst, w[1])
	}
	if whole >= 10 {
		dst = append(dst, w[2])
	}
	if dst = append(dst, w[3]); fraction == 0 {
		return dst
	}
	dst = append(dst, '.', high[1], high[2], high[3], low[0], low[1], low[2], low[3])
	for dst[len(dst)-1] == '0' {
		dst = dst[:len(dst)-1]
	}
	return dst
}
