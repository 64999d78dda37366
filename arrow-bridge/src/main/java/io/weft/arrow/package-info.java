/** Reserved for the Arrow buffer API, which may use Arrow and the fabric but not Spark. */
package io.weft.arrow;
