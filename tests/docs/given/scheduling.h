const ck_tensor tensors[] = {ZEROS(CK_F32, 4), ZEROS(CK_F32, 4)};
ck_builder *builder = ck_builder_create();
const ck_value x = ck_builder_input(builder, "x", CK_F32, 1, tensors->shape);
ck_builder_output(builder, "y", ck_builder_copy(builder, x));
ck_program program;
ck_program_create(client, builder, &program, &err);
ck_ticket ticket;
