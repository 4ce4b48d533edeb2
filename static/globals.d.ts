// A script tag loads this before the modules that use it.
declare const topojson: typeof import('topojson-client')
