/** {@code weft doctor}: which back ends work on this host. It needs no Spark. */
package io.weft.doctor;
