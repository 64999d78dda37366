package io.weft.fabric.heap;

/**
 * Lets a reader prove that what it copied had not been freed: it copies, checks that the word at
 * this place still holds {@code generation}, and only then looks at the copy. A reader that dies
 * therefore pins nothing.
 *
 * @param generation never zero, and never issued twice by one rank
 */
public record Guard(int regionId, long offset, long generation) {}
