/** Arrow's C Data interface, apart from any other copy of its classes. */
package io.weft.arrow.cdata;
